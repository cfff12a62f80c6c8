// A connection to an fpd server, with access to every RPC. To control a plant, see fpd/session.h.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <memory>
#include <string>

#include "fpd/v1/service.grpc.pb.h"

// Inline, so that one program can link both the client and the server.
namespace fpd::inline client_api {

struct ConnectOptions {
  // Reads FPD_SERVER, FPD_TOKEN, FPD_CA, FPD_CERT, FPD_KEY and FPD_INSECURE.
  static ConnectOptions FromEnvironment();

  std::string server;  // HOST:PORT; empty means 127.0.0.1:50051.
  std::string token;
  // Paths of PEM files. Any of them enables TLS; `cert` with `key` enables mutual TLS.
  std::string ca;
  std::string cert;
  std::string key;
  bool insecure = false;  // Allow sending the token to a non-loopback address without TLS.
};

// Whether `status` can result from a lost connection, a server restart or a proxy without a
// backend.
bool IsBreak(const absl::Status& status);

template <typename Stub, typename Request, typename Response>
using Method = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);

// Cheap to copy; copies share the connection. Thread-safe.
class Client {
 public:
  // Fails only on invalid options: the connection is established, and reestablished, on demand.
  static absl::StatusOr<Client> Connect(
      const ConnectOptions& options = ConnectOptions::FromEnvironment());

  // The server parses the YAML or JSON.
  absl::StatusOr<v1::Spec> ReadSpec(const std::string& text) const;
  absl::StatusOr<v1::Spec> ReadSpecFile(const std::string& path) const;

  // Makes any unary call:  client.Call(&v1::IdealService::Stub::GetIdeal, request).
  // It fails immediately with UNAVAILABLE if the server is unreachable.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(Method<Stub, Request, Response> method,
                                const Request& request) const {
    return Call(method, request, *CreateContext(GetEnvironmentName(request)));
  }
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(Method<Stub, Request, Response> method, const Request& request,
                                grpc::ClientContext& context) const {
    Response response;
    const grpc::Status status = (CreateStub<Stub>().*method)(&context, request, &response);
    if (!status.ok()) return ConvertStatus(status);
    return response;
  }

  // For streaming calls, and calls with a deadline. The context carries the token and the routing
  // metadata. ConvertStatus adds the server address and a TLS hint to connection errors.
  std::unique_ptr<grpc::ClientContext> CreateContext(const std::string& environment) const;
  template <typename Stub>
  Stub CreateStub() const {
    return Stub(channel_);
  }
  absl::Status ConvertStatus(const grpc::Status& status) const;

  const std::string& server() const { return server_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

 private:
  Client() = default;

  template <typename Request>
  static std::string GetEnvironmentName(const Request& request) {
    if constexpr (requires { request.spec(); }) {
      return request.spec().environment().name();
    } else if constexpr (requires { request.environment(); }) {
      return request.environment();
    } else {
      return "";
    }
  }

  std::string server_;
  std::string token_;
  bool is_plaintext_ = true;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace fpd::inline client_api
