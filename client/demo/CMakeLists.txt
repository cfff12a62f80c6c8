if(NOT FPD_SERVER)
  return()
endif()

# The example specs are embedded in the demo, so that it runs from any directory.
foreach(name karny helicopter)
  set(spec ${PROJECT_SOURCE_DIR}/client/examples/${name}.yaml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${spec})
  file(READ ${spec} ${name})
endforeach()
configure_file(specs.h.in ${PROJECT_BINARY_DIR}/generated/demo_specs.h @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(fpd-demo ${sources})
target_link_libraries(fpd-demo PRIVATE fpd_cli fpd_math)
target_compile_options(fpd-demo PRIVATE -O0)
