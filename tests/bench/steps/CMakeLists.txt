find_package(SQLite3 REQUIRED)

fpd_bench(step_tool fpd_client absl::synchronization SQLite3::SQLite3)
