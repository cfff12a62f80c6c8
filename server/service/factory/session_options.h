// The defaults of a session's options, and their validation against its strategy.
#pragma once

#include <absl/status/statusor.h>

#include "fpd/v1/session.pb.h"
#include "server/service/spec/validated_environment.h"

namespace fpd::service {

// Validates the options, and fills in every default except `lags`, which depends on the history.
absl::StatusOr<v1::SessionOptions> ResolveOptions(const v1::SessionOptions& requested,
                                                  const ValidatedEnvironment& environment);

// Fails if a field that is set in `requested` differs from the stored session's.
absl::Status CheckOptionsUnchanged(const v1::SessionOptions& requested, const v1::Session& session);

}  // namespace fpd::service
