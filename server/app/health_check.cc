#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <chrono>

#include "server/app/admin_commands.h"
#include "server/common/auth/address.h"

namespace fpd::app {
namespace {

namespace tls = grpc::experimental;

constexpr std::chrono::seconds kHealthCheckTimeout{4};

// The server certificate is not verified: it need not name this host, and the probe sends no
// secret.
absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CreateProbeCredentials(
    const Settings& settings, const auth::TlsFiles& client_tls) {
  if (!settings.tls.is_enabled()) return grpc::InsecureChannelCredentials();
  FPD_ASSIGN_OR_RETURN(const std::string root, auth::ReadFile(settings.tls.certificate));
  tls::TlsChannelCredentialsOptions options;
  std::vector<tls::IdentityKeyCertPair> identity;
  if (client_tls.is_enabled()) {
    FPD_ASSIGN_OR_RETURN(const auth::TlsCredentials files, auth::ReadTlsCredentials(client_tls));
    identity.push_back({files.key, files.certificate});
    options.watch_identity_key_cert_pairs();
  }
  options.set_certificate_provider(
      std::make_shared<tls::StaticDataCertificateProvider>(root, identity));
  options.watch_root_certs();
  options.set_verify_server_certs(false);
  options.set_certificate_verifier(std::make_shared<tls::NoOpCertificateVerifier>());
  options.set_check_call_host(false);
  return tls::TlsCredentials(options);
}

absl::StatusOr<std::string> GetLocalAddress(const Settings& settings) {
  FPD_ASSIGN_OR_RETURN(const auto address, auth::ParseAddress("--listen", settings.grpc_address));
  if (address.host != "0.0.0.0" && address.host != "::") return settings.grpc_address;
  return fmt::format("127.0.0.1:{}", address.port);
}

}  // namespace

absl::Status CheckHealth(const Settings& settings, const auth::TlsFiles& client_tls) {
  FPD_ASSIGN_OR_RETURN(const std::string target, GetLocalAddress(settings));
  FPD_ASSIGN_OR_RETURN(const auto credentials, CreateProbeCredentials(settings, client_tls));
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(grpc::CreateCustomChannel(target, credentials, arguments));

  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kHealthCheckTimeout);
  grpc::CompletionQueue queue;
  const grpc::Slice empty_request;
  const auto call = stub.PrepareUnaryCall(&context, "/grpc.health.v1.Health/Check",
                                          grpc::ByteBuffer(&empty_request, 1), &queue);
  grpc::ByteBuffer reply;
  grpc::Status status;
  call->StartCall();
  call->Finish(&reply, &status, nullptr);
  void* tag = nullptr;
  bool finished = false;
  queue.Next(&tag, &finished);
  if (!status.ok()) {
    return MakeUnavailableError("no answer from {}: {}", target, status.error_message());
  }

  constexpr std::string_view kServing = "\x08\x01";  // HealthCheckResponse{status: SERVING}
  grpc::Slice bytes;
  if (!reply.DumpToSingleSlice(&bytes).ok() ||
      std::string(bytes.begin(), bytes.end()) != kServing) {
    return MakeUnavailableError("the server at {} is not serving; see its log", target);
  }
  return absl::OkStatus();
}

}  // namespace fpd::app
