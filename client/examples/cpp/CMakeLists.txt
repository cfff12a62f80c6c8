cmake_minimum_required(VERSION 4.4)
project(plant LANGUAGES C CXX)

set(FPD_GIT "" CACHE STRING "Build the client from this git URL, instead of finding it installed")
if(FPD_GIT)
  include(FetchContent)
  FetchContent_Declare(fpd GIT_REPOSITORY ${FPD_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(fpd)
else()
  find_package(fpd 0.1 REQUIRED)
endif()

add_executable(plant plant.cc)
target_link_libraries(plant PRIVATE fpd::client)
