if(FPD_SERVER)
  fpd_add_library(fpd_report fpd_charts fpd_text)
endif()
