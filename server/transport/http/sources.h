// Summaries of sessions and imports for the dashboard: size, last step time and last status.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "server/transport/http/call_context.h"
#include "storage/history.h"

namespace fpd::http {

// Returns {"now", "sources", "next_page_token"}, where `now` is the server's Unix time.
absl::StatusOr<std::string> ListSources(const CallContext& call);
// Returns {"now", "source", "excluded"}, where `excluded` lists [first, last] step ranges.
absl::StatusOr<std::string> GetSource(const CallContext& call);

// Looks up the `source` query parameter.
absl::StatusOr<storage::Source> FindRequestedSource(const storage::History& history,
                                                    const Request& request);

// Extracts the status from the flags of a stored session step.
v1::Status GetStepStatus(int64_t flags);
// Returns the name used in JSON responses, such as "sensor_fault".
std::string GetStatusName(v1::Status status);

}  // namespace fpd::http
