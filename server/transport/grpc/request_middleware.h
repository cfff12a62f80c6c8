// Authorization, concurrency limiting and error reporting, common to all gRPC calls.
#pragma once

#include <absl/functional/function_ref.h>
#include <grpcpp/server_context.h>

#include <string_view>

#include "server/common/auth/authorizer.h"
#include "server/service/session/service_context.h"
#include "server/transport/grpc/concurrency_limiter.h"

namespace fpd::rpc {

struct RequestMiddleware {
  // `method` is the unqualified RPC name. `environment` is the call's target, or empty.
  absl::StatusOr<auth::Caller> AuthorizeCall(const grpc::ServerContext& context,
                                             std::string_view method,
                                             std::string_view environment) const;

  // Converts `status` to a gRPC status. Counts a failure in the metrics, and logs an internal
  // error.
  grpc::Status FinishCall(const absl::Status& status) const;

  // Authorizes the call, acquires a permit, runs `handler` and finishes the call.
  grpc::Status HandleCall(const grpc::ServerContext& context, std::string_view method,
                          std::string_view environment,
                          absl::FunctionRef<absl::Status(auth::Caller&)> handler) const;

  service::ServiceContext& service_context;
  const auth::Authorizer& authorizer;
  ConcurrencyLimiter& call_limiter;
};

// Returns an empty string if the client did not send `key`.
std::string_view GetClientMetadata(const grpc::ServerContext& context, const char* key);

// Moves the value of `result` into `destination`, or returns its error.
template <typename Message>
absl::Status MoveToResponse(absl::StatusOr<Message> result, Message* destination) {
  if (!result.ok()) return result.status();
  *destination = *std::move(result);
  return absl::OkStatus();
}

}  // namespace fpd::rpc
