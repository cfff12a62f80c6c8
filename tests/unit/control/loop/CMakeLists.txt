fpd_add_test(loop_test fpd_loop)
