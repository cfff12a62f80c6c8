find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

fpd_add_library(fpd_storage_format fpd_messages PkgConfig::xxhash)
