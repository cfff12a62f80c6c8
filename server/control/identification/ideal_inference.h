// Infers an ideal from a demonstration.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "server/control/model/state_layout.h"
#include "server/control/model/transition.h"
#include "server/control/problem/ideal.h"

namespace fpd::control {

// Fits the closed loop, a ~ N(k + G y, ·) and y' ~ N(f + F y, ·), by least squares with outlier
// rejection, and returns it as an ideal whose setpoint is the loop's fixed point. On the same plant
// FPD then reproduces the demonstrator; on another it minimizes the divergence from that behavior.
absl::StatusOr<Ideal> InferIdeal(const SignalDimensions& signals,
                                 const std::vector<Episode>& history);

}  // namespace fpd::control
