// The gRPC server.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>

#include "server/common/auth/authorizer.h"
#include "server/common/auth/tls.h"

namespace fpd::service {
class ServiceContext;
}

namespace fpd::rpc {

class Server {
 public:
  struct Options {
    std::string address;  // HOST:PORT. Port 0 selects a free port.
    auth::TlsFiles tls;
    int thread_count = 0;  // For step streams. 0 selects half the cores, from 1 to 8.
  };

  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options,
                                                       service::ServiceContext& service_context,
                                                       const auth::Authorizer& authorizer);
  // Completes the steps in progress, then cancels the remaining calls.
  ~Server();

  // HOST:PORT, with the port that was actually bound.
  const std::string& address() const { return address_; }

 private:
  struct Impl;
  Server(std::unique_ptr<Impl> impl, std::string address);

  std::unique_ptr<Impl> impl_;
  std::string address_;
};

}  // namespace fpd::rpc
