# find_package(fpd) gives the target fpd::client.

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  set(fpd_FOUND FALSE)
  set(fpd_NOT_FOUND_MESSAGE "fpd's libraries link only with GCC 16 or later, but \
${CMAKE_CXX_COMPILER} is version ${CMAKE_CXX_COMPILER_VERSION}.")
  return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl)
find_dependency(Protobuf)
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/fpd-targets.cmake)
