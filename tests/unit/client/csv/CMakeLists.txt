fpd_add_test(csv_test fpd_csv)
