file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(fpd_client STATIC ${sources})
target_include_directories(fpd_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_features(fpd_client PUBLIC cxx_std_23)
target_link_libraries(fpd_client PUBLIC fpd_services absl::status absl::statusor)
