fpd_add_test(session_test fpd_session fpd_text)
