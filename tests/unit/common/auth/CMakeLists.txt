fpd_add_test(auth_test fpd_auth)
