add_library(fpd_support INTERFACE)
target_include_directories(fpd_support INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(fpd_support INTERFACE absl::status absl::statusor fmt::fmt)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} fpd/v1/*.proto)
list(REMOVE_ITEM messages fpd/v1/service.proto)
fpd_generate_protobuf(message_sources ${CMAKE_CURRENT_SOURCE_DIR} ${messages})
add_library(fpd_messages STATIC ${message_sources})
target_include_directories(fpd_messages SYSTEM
                           PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>)
target_link_libraries(fpd_messages PUBLIC protobuf::libprotobuf)

fpd_generate_protobuf(service_sources ${CMAKE_CURRENT_SOURCE_DIR} fpd/v1/service.proto)
add_library(fpd_services STATIC ${service_sources})
target_link_libraries(fpd_services PUBLIC fpd_messages gRPC::grpc++)

if(FPD_SERVER)
  fpd_add_subdirectories()
endif()
