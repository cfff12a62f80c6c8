#include "server/transport/grpc/request_middleware.h"

#include "server/common/runtime/log.h"

namespace fpd::rpc {
namespace {

// The status message is sent as metadata, which clients limit to 8 KiB. Percent-encoding may triple
// its size.
constexpr size_t kMaxErrorMessageBytes = 2000;

}  // namespace

absl::StatusOr<auth::Caller> RequestMiddleware::AuthorizeCall(const grpc::ServerContext& context,
                                                              std::string_view method,
                                                              std::string_view environment) const {
  return authorizer.AuthorizeCall(method, GetClientMetadata(context, "authorization"), environment);
}

grpc::Status RequestMiddleware::FinishCall(const absl::Status& status) const {
  if (status.ok()) return grpc::Status::OK;
  service_context.metrics.CountFailedCall(status.code());
  const std::string message = GetErrorMessage(status).substr(0, kMaxErrorMessageBytes);
  if (absl::IsInternal(status) || absl::IsDataLoss(status)) {
    runtime::LogError("call failed", {{"cause", message}});
  }
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

grpc::Status RequestMiddleware::HandleCall(
    const grpc::ServerContext& context, std::string_view method, std::string_view environment,
    absl::FunctionRef<absl::Status(auth::Caller&)> handler) const {
  absl::StatusOr<auth::Caller> caller = AuthorizeCall(context, method, environment);
  if (!caller.ok()) return FinishCall(caller.status());
  const absl::StatusOr<ConcurrencyLimiter::Permit> permit = call_limiter.AcquirePermit(context);
  return FinishCall(permit.ok() ? handler(*caller) : permit.status());
}

std::string_view GetClientMetadata(const grpc::ServerContext& context, const char* key) {
  const auto entry = context.client_metadata().find(key);
  if (entry == context.client_metadata().end()) return {};
  return {entry->second.data(), entry->second.size()};
}

}  // namespace fpd::rpc
