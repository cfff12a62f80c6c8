// A listening TCP socket. It is created outside libmicrohttpd so that errors can report errno.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <utility>

namespace fpd::http {

class Socket {
 public:
  // Binds to the first address of `host`. Port 0 selects a free port.
  static absl::StatusOr<Socket> Listen(const std::string& host, int port);

  Socket(Socket&& other) noexcept
      : descriptor_(other.ReleaseDescriptor()),
        port_(other.port_),
        is_loopback_(other.is_loopback_) {}
  ~Socket();

  int port() const { return port_; }
  bool is_loopback() const { return is_loopback_; }
  // Transfers ownership of the descriptor to the caller.
  int ReleaseDescriptor() { return std::exchange(descriptor_, -1); }

 private:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
  int port_ = 0;
  bool is_loopback_ = false;
};

}  // namespace fpd::http
