#include "server/transport/http/web_server.h"

#include "server/common/auth/address.h"
#include "server/transport/http/listener.h"
#include "server/transport/http/router.h"

namespace fpd::http {

struct WebServer::Impl {
  Router router;
  std::unique_ptr<Listener> listener;  // Declared last, so that it is destroyed first.
};

absl::StatusOr<std::unique_ptr<WebServer>> WebServer::Start(
    const Options& options, service::ServiceContext& service_context,
    const auth::Authorizer& authorizer) {
  FPD_ASSIGN_OR_RETURN(const auto address, auth::ParseAddress("--http", options.address));
  auth::TlsCredentials tls;
  if (options.tls.is_enabled()) {
    FPD_ASSIGN_OR_RETURN(tls, auth::ReadTlsCredentials(options.tls));
  }
  FPD_ASSIGN_OR_RETURN(Socket socket, Socket::Listen(address.host, address.port));

  const HostPolicy host_policy{
      .allow_any_name = options.tls.is_enabled() || authorizer.has_tokens(),
      .allow_single_label_names = !socket.is_loopback(),
      .listen_host = address.host};
  std::string url =
      fmt::format("{}://{}:{}/", options.tls.is_enabled() ? "https" : "http",
                  options.address.substr(0, options.address.rfind(':')), socket.port());
  auto impl = std::make_unique<Impl>(Router(service_context, authorizer, host_policy));
  FPD_ASSIGN_OR_RETURN(impl->listener,
                       Listener::Start(std::move(socket), std::move(tls), impl->router));
  return std::unique_ptr<WebServer>(new WebServer(std::move(impl), std::move(url)));
}

WebServer::WebServer(std::unique_ptr<Impl> impl, std::string url)
    : impl_(std::move(impl)), url_(std::move(url)) {}

WebServer::~WebServer() = default;

}  // namespace fpd::http
