// Loading and generation of TLS certificates.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "proto/support/status.h"

namespace fpd::auth {

// PEM files, the same for the gRPC and HTTP ports.
struct TlsFiles {
  std::filesystem::path certificate;  // Includes the chain. If empty, TLS is disabled.
  std::filesystem::path key;
  std::filesystem::path client_ca;  // If set, enables mutual TLS with this certificate authority.

  bool is_enabled() const { return !certificate.empty(); }
};

// The contents of the TlsFiles.
struct TlsCredentials {
  std::string certificate;
  std::string key;
  std::string client_ca;
};

// On failure, names the file that is unreadable, is not PEM, has expired or does not match the key.
absl::StatusOr<TlsCredentials> ReadTlsCredentials(const TlsFiles& files);

// Writes a new P-256 key, with mode 0600, and a self-signed certificate for `hosts` (DNS names or
// IP addresses). Clients use the certificate itself as their trust root.
absl::Status CreateSelfSignedCertificate(const TlsFiles& files,
                                         const std::vector<std::string>& hosts, int validity_days);

}  // namespace fpd::auth
