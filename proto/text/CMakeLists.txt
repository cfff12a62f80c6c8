find_package(PkgConfig REQUIRED)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
find_package(FastFloat REQUIRED)

fpd_add_library(fpd_text fpd_messages absl::strings)
target_link_libraries(fpd_text PRIVATE PkgConfig::yaml FastFloat::fast_float)
