#include "server/transport/grpc/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <thread>

#include "server/transport/grpc/concurrency_limiter.h"
#include "server/transport/grpc/reflection.h"
#include "server/transport/grpc/services.h"
#include "server/transport/grpc/session_service.h"
#include "server/transport/grpc/step_stream.h"

namespace fpd::rpc {
namespace {

constexpr int kMaxRequestBytes = 32 << 20;
// One thread per permit, plus as many for rejecting the calls over the limit.
constexpr int kMaxGrpcThreads = 2 * kCallLimits.max_total;
// An idle stream never ends by itself, so shutdown takes this long if one is open.
constexpr std::chrono::milliseconds kShutdownGracePeriod{300};

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CreateServerCredentials(
    const auth::TlsFiles& files) {
  if (!files.is_enabled()) return grpc::InsecureServerCredentials();
  FPD_ASSIGN_OR_RETURN(const auth::TlsCredentials tls, auth::ReadTlsCredentials(files));
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls.client_ca;
  options.pem_key_cert_pairs.push_back({tls.key, tls.certificate});
  return grpc::SslServerCredentials(options);
}

void ConfigureChannel(grpc::ServerBuilder& builder) {
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);  // A second server must fail to bind.
  builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxGrpcThreads));
  // Both peers send keepalive pings to detect a dead connection.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 500);
}

// The remaining cores are for the database writer, the thread pool and the kernel's network stack.
int GetDefaultStepThreadCount() {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()) / 2, 1, 8);
}

}  // namespace

struct Server::Impl {
  Impl(service::ServiceContext& service_context, const auth::Authorizer& authorizer)
      : middleware{service_context, authorizer, call_limiter} {}

  ConcurrencyLimiter call_limiter{kCallLimits};
  ConcurrencyLimiter reflection_limiter{kReflectionLimits};
  RequestMiddleware middleware;
  SessionService session_service{middleware};
  std::array<std::unique_ptr<grpc::Service>, 4> synchronous_services = {
      CreateEnvironmentService(middleware), CreateIdealService(middleware),
      CreateHistoryService(middleware), CreateHealthService(middleware)};
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
  std::unique_ptr<grpc::Server> server;
  std::optional<StepStreamServer> streams;
};

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const Options& options,
                                                      service::ServiceContext& service_context,
                                                      const auth::Authorizer& authorizer) {
  FPD_ASSIGN_OR_RETURN(const auto credentials, CreateServerCredentials(options.tls));
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  auto impl = std::make_unique<Impl>(service_context, authorizer);
  grpc::ServerBuilder builder;
  ConfigureChannel(builder);
  LimitReflectionStreams(builder, impl->reflection_limiter);
  int port = 0;
  builder.AddListeningPort(options.address, credentials, &port);
  builder.RegisterService(&impl->session_service);
  for (const auto& service : impl->synchronous_services) builder.RegisterService(service.get());
  impl->queue = builder.AddCompletionQueue();
  impl->server = builder.BuildAndStart();
  if (!impl->server) {
    return MakeUnavailableError(
        "cannot listen on {}: the port is in use, or the address is not this host's",
        options.address);
  }
  impl->streams.emplace(
      impl->middleware, impl->session_service, *impl->queue,
      options.thread_count > 0 ? options.thread_count : GetDefaultStepThreadCount());
  const std::string host = options.address.substr(0, options.address.rfind(':'));
  return std::unique_ptr<Server>(new Server(std::move(impl), fmt::format("{}:{}", host, port)));
}

Server::Server(std::unique_ptr<Impl> impl, std::string address)
    : impl_(std::move(impl)), address_(std::move(address)) {}

Server::~Server() {
  impl_->streams->StartDraining();
  impl_->server->Shutdown(std::chrono::system_clock::now() + kShutdownGracePeriod);
}

}  // namespace fpd::rpc
