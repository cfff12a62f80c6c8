// HTTP handlers that mirror gRPC methods. Each returns the RPC's response as JSON.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "server/transport/http/call_context.h"

namespace fpd::http {

// The body is a spec.
absl::StatusOr<std::string> OpenSession(const CallContext& call);
// The request and response bodies have the line format of `fpd run`. Returns an error only if there
// is no action to return, because many clients discard the body of an HTTP error.
absl::StatusOr<std::string> ProcessStep(const CallContext& call);
absl::StatusOr<std::string> CloseSession(const CallContext& call);

absl::StatusOr<std::string> GetSession(const CallContext& call);
absl::StatusOr<std::string> ListSessions(const CallContext& call);
absl::StatusOr<std::string> GetEnvironment(const CallContext& call);
absl::StatusOr<std::string> ListEnvironments(const CallContext& call);
absl::StatusOr<std::string> GetIdeal(const CallContext& call);
absl::StatusOr<std::string> ListIdeals(const CallContext& call);

// Returns the Prometheus text format.
absl::StatusOr<std::string> GetMetrics(const CallContext& call);

}  // namespace fpd::http
