# cpp/ is a standalone project, as a user would write one. It is also built here for the tests.
if(FPD_TESTS)
  add_executable(example_plant cpp/plant.cc)
  target_link_libraries(example_plant PRIVATE fpd::client)
  set_target_properties(example_plant PROPERTIES
                        OUTPUT_NAME plant RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endif()
