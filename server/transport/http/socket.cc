#include "server/transport/http/socket.h"

#include <absl/cleanup/cleanup.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "proto/support/status.h"

namespace fpd::http {

absl::StatusOr<Socket> Socket::Listen(const std::string& host, int port) {
  const auto make_error = [&](const std::string& cause) {
    return MakeUnavailableError("--http: cannot listen on {} port {}: {}", host, port, cause);
  };
  addrinfo* resolved = nullptr;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  if (const int error =
          getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &resolved)) {
    return make_error(gai_strerror(error));
  }
  const absl::Cleanup cleanup = [resolved] { freeaddrinfo(resolved); };

  Socket result(socket(resolved->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const int descriptor = result.descriptor_;
  const int enable = 1;  // SO_REUSEADDR: a restart must not wait for TIME_WAIT connections.
  if (descriptor < 0 ||
      setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &enable, sizeof enable) != 0 ||
      bind(descriptor, resolved->ai_addr, resolved->ai_addrlen) != 0 ||
      listen(descriptor, SOMAXCONN) != 0 ||
      getsockname(descriptor, resolved->ai_addr, &resolved->ai_addrlen) != 0) {
    return make_error(std::generic_category().message(errno));
  }

  std::array<char, NI_MAXHOST> address{};
  std::array<char, NI_MAXSERV> service{};
  if (const int error =
          getnameinfo(resolved->ai_addr, resolved->ai_addrlen, address.data(), address.size(),
                      service.data(), service.size(), NI_NUMERICHOST | NI_NUMERICSERV)) {
    return make_error(gai_strerror(error));
  }
  const std::string_view bound_address = address.data();
  result.is_loopback_ = bound_address.starts_with("127.") || bound_address == "::1";
  result.port_ = std::stoi(service.data());
  return result;
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace fpd::http
