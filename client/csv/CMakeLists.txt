if(NOT FPD_SERVER)
  return()
endif()

find_package(FastFloat REQUIRED)

fpd_add_library(fpd_csv fpd_messages fpd_text absl::strings absl::time)
target_link_libraries(fpd_csv PRIVATE FastFloat::fast_float)
