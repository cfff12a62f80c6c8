fpd_add_library(fpd_planning fpd_problem)
fpd_add_subdirectories()
