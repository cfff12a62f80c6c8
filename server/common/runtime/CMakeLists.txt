find_package(PkgConfig REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
find_package(spdlog REQUIRED)

fpd_add_library(fpd_runtime fpd_text spdlog::spdlog PkgConfig::prometheus Threads::Threads)
