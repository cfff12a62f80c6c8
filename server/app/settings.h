// Server configuration and its validation.
#pragma once

#include <filesystem>
#include <string>

#include "proto/support/status.h"
#include "server/common/auth/authorizer.h"
#include "server/common/auth/tls.h"
#include "server/common/runtime/log.h"

namespace fpd::app {

struct Settings {
  std::filesystem::path data_directory = "fpd-data";
  std::string grpc_address = "127.0.0.1:50051";
  std::string http_address;   // If empty, the HTTP server is disabled.
  int step_thread_count = 0;  // 0 selects the default.
  auth::TlsFiles tls;
  auth::AuthorizerOptions authorizer;
  runtime::LogOptions log;
  bool allow_insecure = false;

  // Sets each unset certificate, key and token path to the file that `fpd-server init` wrote in
  // `directory`.
  void UseSecretsDirectory(const std::filesystem::path& directory);

  // Rejects inconsistent settings, and a non-loopback address without encryption or authentication
  // unless `allow_insecure` is set.
  absl::Status Validate() const;
};

}  // namespace fpd::app
