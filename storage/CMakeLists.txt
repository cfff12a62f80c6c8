fpd_add_library(fpd_storage fpd_storage_engine absl::strings)
fpd_add_subdirectories()
