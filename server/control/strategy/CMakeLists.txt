fpd_add_library(fpd_strategy fpd_problem)
fpd_add_subdirectories()
