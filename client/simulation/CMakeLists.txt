if(NOT FPD_SERVER)
  return()
endif()

fpd_add_library(fpd_simulation fpd_client fpd_problem fpd_spec)
# The server's decisions take far longer than a plant's step, and -O1 compiles twice as fast.
target_compile_options(fpd_simulation PRIVATE -O1)
