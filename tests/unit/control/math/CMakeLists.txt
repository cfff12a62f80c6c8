fpd_add_test(math_test fpd_math)
