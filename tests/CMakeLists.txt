find_package(GTest REQUIRED)

fpd_add_subdirectories()
