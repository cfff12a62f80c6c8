// HTTP/1.1 and TLS on libmicrohttpd. Each connection has its own thread, so a request that blocks
// on the disk or on a controller design does not delay the others.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <memory>
#include <string>

#include "server/common/auth/tls.h"
#include "server/transport/http/http.h"
#include "server/transport/http/socket.h"

struct MHD_Daemon;

namespace fpd::http {

class Listener {
 public:
  static constexpr unsigned kMaxConnections = 256;  // Excess connections are closed immediately.
  static constexpr std::chrono::seconds kIdleTimeout{75};
  static constexpr size_t kMaxHeaderBytes = 32 << 10;
  static constexpr size_t kMaxBodyBytes = 4 << 20;

  // Serves plain HTTP if `tls` has no certificate.
  static absl::StatusOr<std::unique_ptr<Listener>> Start(Socket socket, auth::TlsCredentials tls,
                                                         RequestHandler& handler);
  ~Listener();

 private:
  explicit Listener(auth::TlsCredentials tls) : tls_(std::move(tls)) {}

  auth::TlsCredentials tls_;
  MHD_Daemon* daemon_ = nullptr;
};

// Decodes an application/x-www-form-urlencoded value.
std::string DecodeFormField(std::string text);

}  // namespace fpd::http
