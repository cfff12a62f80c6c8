// Protection against cross-site request forgery (CSRF) and DNS rebinding.
#pragma once

#include <absl/status/status.h>

#include <string>

#include "server/transport/http/http.h"

namespace fpd::http {

// The Host header values that are accepted besides IP addresses and localhost. In DNS rebinding, a
// page resolves its own host name to this server's address and so becomes same-origin.
struct HostPolicy {
  bool allow_any_name = false;            // Safe with tokens or TLS.
  bool allow_single_label_names = false;  // Such as container names; not in public DNS.
  std::string listen_host;                // The host of --http.
};

absl::Status CheckHost(const Request& request, const HostPolicy& policy);

// Rejects a request that the browser marks as cross-origin.
absl::Status CheckOrigin(const Request& request);

// Rejects a POST that a page could send without a CORS preflight, which this server never grants.
// This also covers browsers that do not send Origin or Sec-Fetch-Site.
absl::Status CheckPreflightRequired(const Request& request);

}  // namespace fpd::http
