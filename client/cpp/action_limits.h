// Enforces an environment's action limits on the client side.
#pragma once

#include <span>
#include <vector>

#include "fpd/v1/environment.pb.h"

namespace fpd::inline client_api {

// Returns the action nearest to `action` that satisfies the environment's range, rate limit and
// finite action set. If `previous_action` is empty, the rate limit does not apply.
std::vector<double> ProjectAction(std::vector<double> action,
                                  std::span<const double> previous_action,
                                  const v1::Environment& environment);

}  // namespace fpd::inline client_api
