find_path(GRPC_PROTOS grpc/health/v1/health.proto PATH_SUFFIXES grpc-proto
          PATHS /usr/share /usr/local/share REQUIRED)
fpd_generate_protobuf(health_sources ${GRPC_PROTOS} grpc/health/v1/health.proto)
add_library(fpd_health STATIC ${health_sources})
target_link_libraries(fpd_health PUBLIC fpd_services)

fpd_add_library(fpd_grpc fpd_auth fpd_runtime fpd_history fpd_session fpd_storage fpd_services
                fpd_health fpd_text gRPC::grpc++_reflection)
# Only reflection reads the services' descriptors, and the linker would drop them.
target_link_options(fpd_grpc INTERFACE LINKER:--undefined=descriptor_table_fpd_2fv1_2fservice_2eproto)
