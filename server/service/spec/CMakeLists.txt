fpd_add_library(fpd_spec fpd_messages fpd_problem absl::strings)
