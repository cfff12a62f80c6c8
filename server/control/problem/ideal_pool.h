// Combines the ideals of several agents by logarithmic pooling: their weighted geometric mean.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "server/control/math/types.h"
#include "server/control/problem/ideal.h"

namespace fpd::control {

// The pooled precision is the sum of the precisions times `weights`, which sum to 1. For any
// present outputs, the pooled mean is the precision-weighted average of the means. An ideal with a
// setpoint and no action mean accepts any steady-state action, so it does not contribute to the
// pooled action mean.
absl::StatusOr<Ideal> PoolIdeals(const std::vector<Ideal>& ideals, const Vector& weights);

}  // namespace fpd::control
