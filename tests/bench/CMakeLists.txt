add_custom_target(benchmarks)

# fpd_bench(NAME LIBRARY...): build/bench/NAME, of the .cc files in this directory.
function(fpd_bench name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(bench_${name} PRIVATE fpd_support ${ARGN})
  set_target_properties(bench_${name} PROPERTIES
                        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(benchmarks bench_${name})
endfunction()

fpd_add_subdirectories()
