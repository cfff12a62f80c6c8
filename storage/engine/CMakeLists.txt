fpd_add_library(fpd_storage_engine fpd_sqlite fpd_storage_format absl::flat_hash_map Threads::Threads)
