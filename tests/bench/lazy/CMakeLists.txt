find_package(nanoflann REQUIRED)

fpd_bench(lazy_bench fpd_control_fixtures nanoflann::nanoflann)
