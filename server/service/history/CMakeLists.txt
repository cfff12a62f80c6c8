fpd_add_library(fpd_history fpd_arx_identification fpd_spec fpd_storage absl::time)
