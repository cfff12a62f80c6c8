# Compiler settings, and the libraries that both the clients and the server use.

# Clang is for the fuzzers and the linter, and uses GCC's standard library.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "fpd requires GCC 16 or later, but ${CMAKE_CXX_COMPILER} is version "
                      "${CMAKE_CXX_COMPILER_VERSION}. cmake/install_toolchain.sh installs it.")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include_directories(SYSTEM ${CMAKE_CURRENT_LIST_DIR}/compat)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)  # One translation unit per directory.
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

  # The compiler's C++ runtime is newer than Debian 12's, so programs must load this one. Unlike
  # RUNPATH, RPATH also takes priority over LD_LIBRARY_PATH.
  separate_arguments(cxx_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS}")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${cxx_flags} -print-file-name=libstdc++.so.6
                  OUTPUT_VARIABLE FPD_CXX_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH ${FPD_CXX_RUNTIME} FPD_CXX_RUNTIME)
  cmake_path(GET FPD_CXX_RUNTIME PARENT_PATH CMAKE_BUILD_RPATH)
  add_link_options(LINKER:--disable-new-dtags)

  find_program(CCACHE ccache)
  if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
  endif()
  find_program(MOLD mold)
  if(MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

if(FPD_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=${FPD_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${FPD_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(Protobuf REQUIRED)
find_package(gRPC CONFIG REQUIRED)
