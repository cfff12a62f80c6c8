fpd_generate_protobuf(checkpoint_sources ${PROJECT_SOURCE_DIR}
                      server/service/session/checkpoint.proto)
add_library(fpd_checkpoint STATIC ${checkpoint_sources})
target_link_libraries(fpd_checkpoint PUBLIC fpd_messages)

fpd_add_library(fpd_session fpd_catalog fpd_checkpoint fpd_factory)
