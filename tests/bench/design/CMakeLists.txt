fpd_bench(design_tool fpd_exact fpd_loop)
fpd_add_subdirectories()
