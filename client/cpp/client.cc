#include "fpd/client.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string_view>

namespace fpd::inline client_api {
namespace {

constexpr std::size_t kMaxFileBytes = (4 << 20) - 16;  // The payload limit of one gRPC message.

std::string GetEnvironmentVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (char chunk[1 << 14]; file && text.size() <= kMaxFileBytes;) {
    text.append(chunk, file.read(chunk, sizeof chunk).gcount());
  }
  if (text.size() > kMaxFileBytes) return absl::InvalidArgumentError(path + ": is over 4 MiB");
  if (!file.eof()) return absl::InvalidArgumentError(path + ": " + std::strerror(errno));
  return text;
}

// gRPC aborts the process on metadata that is not printable ASCII.
bool IsValidMetadataValue(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

bool IsLoopback(const std::string& server) {
  const std::string host = server.substr(0, server.rfind(':'));
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  return host == "localhost" || host == "[::1]";
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CreateCredentials(
    const ConnectOptions& options, const std::string& server) {
  if (options.cert.empty() != options.key.empty()) {
    return absl::InvalidArgumentError("mutual TLS needs both FPD_CERT and FPD_KEY");
  }
  if (options.ca.empty() && options.cert.empty()) {
    if (options.token.empty() || options.insecure || IsLoopback(server)) {
      return grpc::InsecureChannelCredentials();
    }
    return absl::InvalidArgumentError(
        "the token would travel to " + server +
        " unencrypted; set FPD_CA to use TLS, or FPD_INSECURE=1 to allow that");
  }
  grpc::SslCredentialsOptions tls;
  for (auto [path, pem] :
       {std::pair(&options.ca, &tls.pem_root_certs), std::pair(&options.cert, &tls.pem_cert_chain),
        std::pair(&options.key, &tls.pem_private_key)}) {
    if (path->empty()) continue;
    absl::StatusOr<std::string> text = ReadSmallFile(*path);
    if (!text.ok()) return text.status();
    const std::string pem_label = path == &options.key ? "PRIVATE KEY" : "CERTIFICATE";
    if (!text->contains(pem_label + "-----")) {
      return absl::InvalidArgumentError(*path + ": is not a PEM file with a " + pem_label);
    }
    *pem = *std::move(text);
  }
  return grpc::SslCredentials(tls);
}

grpc::ChannelArguments CreateChannelArguments(const std::string& server) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  // Between steps no thread polls gRPC, which then reads ping acknowledgments only every 5 seconds.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 800);  // A second, with gRPC's 20% jitter.
  // Despite its name, this is the timeout of one connection attempt.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5'000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1'000);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // The retransmission buffer does all retries.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Share no backoff state.
  arguments.SetMaxReceiveMessageSize(-1);  // Responses carry rules, and can exceed 4 MiB.
  if (IsLoopback(server)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return arguments;
}

}  // namespace

bool IsBreak(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsCancelled(status) || absl::IsUnknown(status) ||
         absl::IsInternal(status) || absl::IsDeadlineExceeded(status);
}

ConnectOptions ConnectOptions::FromEnvironment() {
  return {.server = GetEnvironmentVariable("FPD_SERVER"),
          .token = GetEnvironmentVariable("FPD_TOKEN"),
          .ca = GetEnvironmentVariable("FPD_CA"),
          .cert = GetEnvironmentVariable("FPD_CERT"),
          .key = GetEnvironmentVariable("FPD_KEY"),
          .insecure = GetEnvironmentVariable("FPD_INSECURE") == "1"};
}

absl::StatusOr<Client> Client::Connect(const ConnectOptions& options) {
  if (!IsValidMetadataValue(options.token)) {
    return absl::InvalidArgumentError(
        "the token has a space, a line break or a non-ASCII character");
  }
  if (options.server.starts_with("http://") || options.server.starts_with("https://")) {
    return absl::InvalidArgumentError("the server is HOST:PORT, not a URL such as " +
                                      options.server);
  }
  Client client;
  client.is_plaintext_ = options.ca.empty() && options.cert.empty();
  client.server_ = options.server.empty() ? "127.0.0.1:50051" : options.server;
  client.token_ = options.token;
  const auto credentials = CreateCredentials(options, client.server_);
  if (!credentials.ok()) return credentials.status();
  client.channel_ = grpc::CreateCustomChannel(client.server_, *credentials,
                                              CreateChannelArguments(client.server_));
  return client;
}

absl::StatusOr<v1::Spec> Client::ReadSpec(const std::string& text) const {
  v1::ReadSpecRequest request;
  request.set_text(text);
  auto response = Call(&v1::EnvironmentService::Stub::ReadSpec, request);
  if (!response.ok()) return response.status();
  return std::move(*response->mutable_spec());
}

absl::StatusOr<v1::Spec> Client::ReadSpecFile(const std::string& path) const {
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  if (!text.ok()) return text.status();
  absl::StatusOr<v1::Spec> spec = ReadSpec(*text);
  if (!absl::IsInvalidArgument(spec.status())) return spec;
  return absl::InvalidArgumentError(path + ": " + std::string(spec.status().message()));
}

std::unique_ptr<grpc::ClientContext> Client::CreateContext(const std::string& environment) const {
  auto context = std::make_unique<grpc::ClientContext>();
  if (!token_.empty()) context->AddMetadata("authorization", "Bearer " + token_);
  // A name that is not valid metadata is also in the request, where the server's validation rejects
  // it.
  if (!environment.empty() && environment.size() <= 256 && IsValidMetadataValue(environment)) {
    context->AddMetadata("fpd-environment", environment);
  }
  return context;
}

absl::Status Client::ConvertStatus(const grpc::Status& status) const {
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  if (code == absl::StatusCode::kUnavailable && channel_->GetState(false) != GRPC_CHANNEL_READY) {
    // A TLS port accepts a plaintext connection, and then drops it.
    const bool was_dropped = !status.error_message().contains("Connection refused");
    return {code, "no fpd server answers at " + server_ + " (" + status.error_message() + ")" +
                      (is_plaintext_ && was_dropped ? "; if it uses TLS, set FPD_CA" : "")};
  }
  return {code, status.error_message()};
}

}  // namespace fpd::inline client_api
