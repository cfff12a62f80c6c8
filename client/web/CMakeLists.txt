if(FPD_SERVER)
  fpd_add_subdirectories()
endif()
