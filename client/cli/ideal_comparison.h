// The output of `fpd ideals compare`.
#pragma once

#include <absl/status/status.h>

#include "fpd/v1/spec.pb.h"

namespace fpd::cli {

// Prints the entries in which the ideals of two specs differ, matching signals by name. Each spec
// has its full environment. Precisions are compared, so equivalent `std` and `covariance` are
// equal.
absl::Status PrintIdealComparison(const v1::Spec& first, const v1::Spec& second, bool json);

}  // namespace fpd::cli
