find_package(SQLite3 REQUIRED)

fpd_add_library(fpd_sqlite absl::flat_hash_map SQLite3::SQLite3)
