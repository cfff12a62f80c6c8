fpd_add_test(client_test fpd_cli)
add_dependencies(client_test fpd-server)
set_tests_properties(client_test PROPERTIES ENVIRONMENT_MODIFICATION
                     PATH=path_list_prepend:$<TARGET_FILE_DIR:fpd-server>)
