fpd_add_subfolders()

add_executable(fpd-server main.cc)
target_link_libraries(fpd-server PRIVATE fpd_program fpd_rpc fpd_web absl::synchronization)
