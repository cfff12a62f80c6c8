fpd_add_library(fpd_app fpd_auth fpd_runtime gRPC::grpc++)
target_compile_definitions(fpd_app PRIVATE FPD_VERSION="${PROJECT_VERSION}")
# Startup code is not performance-critical, and CLI11 compiles three times as fast at -O0.
target_compile_options(fpd_app PRIVATE -O0)

add_executable(fpd-server main.cc)
target_link_libraries(fpd-server PRIVATE fpd_app fpd_grpc fpd_http fpd_session
                      absl::synchronization)
