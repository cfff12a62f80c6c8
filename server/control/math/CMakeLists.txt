find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nanoflann REQUIRED)

fpd_add_library(fpd_math Eigen3::Eigen nanoflann::nanoflann)
# These two are slow to compile and seldom change.
set_source_files_properties(dense.cc linear_algebra.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
