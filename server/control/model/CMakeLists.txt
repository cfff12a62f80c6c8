fpd_add_library(fpd_model fpd_math)
