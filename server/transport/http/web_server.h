// The HTTP server: the JSON API, /metrics and the dashboard.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "server/common/auth/authorizer.h"
#include "server/common/auth/tls.h"

namespace fpd::service {
class ServiceContext;
}

namespace fpd::http {

class WebServer {
 public:
  struct Options {
    std::string address;  // HOST:PORT. Port 0 selects a free port.
    auth::TlsFiles tls;
  };

  // `service_context` and `authorizer` must outlive the server.
  static absl::StatusOr<std::unique_ptr<WebServer>> Start(const Options& options,
                                                          service::ServiceContext& service_context,
                                                          const auth::Authorizer& authorizer);
  // Closes all connections, and waits for the requests in progress.
  ~WebServer();

  // Such as "http://127.0.0.1:8080/".
  const std::string& url() const { return url_; }

 private:
  struct Impl;
  WebServer(std::unique_ptr<Impl> impl, std::string url);

  std::unique_ptr<Impl> impl_;
  std::string url_;
};

}  // namespace fpd::http
