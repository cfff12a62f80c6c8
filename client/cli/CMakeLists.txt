if(NOT FPD_SERVER)
  return()
endif()

fpd_add_library(fpd_cli fpd_client fpd_csv fpd_report fpd_simulation fpd_text
            absl::strings absl::synchronization absl::time)
# The commands only call into optimized libraries, and -O0 compiles far faster.
target_compile_options(fpd_cli PRIVATE -O0)
set_source_files_properties(command.cc PROPERTIES COMPILE_DEFINITIONS
                            FPD_VERSION="${PROJECT_VERSION}")

add_executable(fpd main.cc)
target_link_libraries(fpd PRIVATE fpd_cli)
