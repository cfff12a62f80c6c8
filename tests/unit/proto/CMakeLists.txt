fpd_add_test(text_test fpd_text)
