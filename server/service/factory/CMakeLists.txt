fpd_add_library(fpd_factory fpd_history fpd_loop fpd_runtime
                fpd_adaptive fpd_approximate fpd_exact fpd_lazy fpd_replay)
