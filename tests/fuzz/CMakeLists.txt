# run.sh builds these targets with Clang, which provides libFuzzer.
if(NOT FPD_SANITIZE MATCHES fuzzer)
  return()
endif()

function(fpd_add_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
endfunction()

fpd_add_fuzzer(log fpd_csv)
fpd_add_fuzzer(spec fpd_spec fpd_text)
fpd_add_fuzzer(step fpd_session fpd_storage_fixtures fpd_text)
