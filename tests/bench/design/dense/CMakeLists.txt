fpd_bench(dense_bench fpd_math)
