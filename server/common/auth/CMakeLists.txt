find_package(OpenSSL REQUIRED)

fpd_add_library(fpd_auth fpd_runtime absl::strings OpenSSL::Crypto)
