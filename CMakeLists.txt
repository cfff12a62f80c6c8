cmake_minimum_required(VERSION 4.4)
project(fpd VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A decision service for Fully Probabilistic Design")

option(FPD_SERVER "Build fpd-server and the fpd command, not just the client" ${PROJECT_IS_TOP_LEVEL})
option(FPD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
set(FPD_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, if anything")

include(cmake/toolchain.cmake)
include(cmake/targets.cmake)

add_subdirectory(proto)
add_subdirectory(client)
if(FPD_SERVER)
  add_subdirectory(storage)
  add_subdirectory(server)
endif()
if(FPD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
