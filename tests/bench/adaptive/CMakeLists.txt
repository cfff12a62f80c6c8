fpd_bench(adaptive_tool fpd_adaptive)
