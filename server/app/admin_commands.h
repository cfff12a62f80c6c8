// The administrative subcommands of fpd-server. Results go to standard output, and instructions to
// standard error.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "server/app/settings.h"
#include "server/common/auth/tokens.h"

namespace fpd::app {

// Writes a certificate, its key and a token file to `directory`, and prints an admin token. Never
// overwrites a file.
absl::Status InitializeCredentials(const std::filesystem::path& directory,
                                   std::vector<std::string> hosts, int validity_days);

absl::Status PrintNewToken(const std::filesystem::path& file, const auth::Grant& grant);
absl::Status PrintTokens(const std::filesystem::path& file);

// Calls the gRPC health check of the server that runs with `settings`. For mutual TLS, it presents
// the certificate and key of `client_tls`.
absl::Status CheckHealth(const Settings& settings, const auth::TlsFiles& client_tls);

}  // namespace fpd::app
