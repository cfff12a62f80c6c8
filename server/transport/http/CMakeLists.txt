find_package(PkgConfig REQUIRED)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET GLOBAL libmicrohttpd gnutls)

fpd_add_library(fpd_http fpd_auth fpd_runtime fpd_charts fpd_dashboard fpd_evaluation fpd_history
                fpd_session fpd_storage fpd_text PkgConfig::microhttpd)
