// The data coverage of an environment: a sample of the history rows that are not excluded.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "server/transport/http/call_context.h"

namespace fpd::http {

// The parameters `x` and `y` index the concatenation of states, actions and disturbances. Returns
// {"sources", "sessions", "imports"}: the number of sampled sources, and an {"x", "y"} point set
// for each kind of source. The run time is independent of the history size.
absl::StatusOr<std::string> GetCoverage(const CallContext& call);

}  // namespace fpd::http
