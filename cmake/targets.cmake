# The kinds of target in this tree. Each directory is one target, made of all its .cc files.

# fpd_add_library(NAME LIBRARY...): a static library of this directory, without main.cc. A directory
# that has only headers gives an interface library.
function(fpd_add_library name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC fpd_support ${ARGN})
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE fpd_support ${ARGN})
  endif()
endfunction()

# fpd_add_test(NAME LIBRARY...): one GoogleTest program of this directory and its subdirectories.
function(fpd_add_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE GTest::gmock_main ${ARGN})
  # The code under test is optimized in its own library. The tests compile much faster at -O0.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

# All generated code, for tools that read the sources without building them.
add_custom_target(fpd_generated)

# fpd_generate_protobuf(OUT ROOT FILE...): runs protoc on FILEs under ROOT, and lists the sources in OUT.
function(fpd_generate_protobuf out root)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  foreach(file IN LISTS ARGN)
    string(REGEX REPLACE "\\.proto$" "" stem ${generated}/${file})
    set(outputs ${stem}.pb.cc ${stem}.pb.h)
    set(grpc)
    file(STRINGS ${root}/${file} services REGEX "^service ")
    if(services)
      list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      set(grpc --grpc_out=${generated} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    endif()
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto -I ${root} --cpp_out=${generated}
              ${grpc} ${root}/${file}
      DEPENDS ${root}/${file})
    list(APPEND sources ${outputs})
  endforeach()
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  add_custom_target(fpd_${out} DEPENDS ${sources})
  add_dependencies(fpd_generated fpd_${out})
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# Adds each subdirectory that has a CMakeLists.txt.
function(fpd_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH directory)
    add_subdirectory(${directory})
  endforeach()
endfunction()

# fpd_embed(TARGET NAME FILE...): defines `fpd::assets::NAME` in TARGET, as the text of the FILEs.
function(fpd_embed target name)
  set(text "")
  foreach(file IN LISTS ARGN)
    file(READ ${file} part)
    string(APPEND text "${part}\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/generated/assets/${name}.cc)
  file(WRITE ${source}.new "#include <string_view>\nnamespace fpd::assets {\n"
       "using namespace std::string_view_literals;\n"
       "extern const std::string_view ${name} = R\"embedded(${text})embedded\"sv;\n}\n")
  file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
  target_sources(${target} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
