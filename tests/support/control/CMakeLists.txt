# Unlike the tests, the simulated plants are optimized; the benchmarks use them too.
fpd_add_library(fpd_control_fixtures fpd_adaptive fpd_exact fpd_lazy fpd_loop fpd_replay)
