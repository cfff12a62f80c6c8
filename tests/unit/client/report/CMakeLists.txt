fpd_add_test(report_test fpd_report)
