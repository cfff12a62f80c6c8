fpd_add_subdirectories()
