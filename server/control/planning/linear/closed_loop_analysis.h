// The poles and the stationary performance of a decision rule on a linear model, without limits.
#pragma once

#include <optional>

#include "server/control/model/linear_model.h"
#include "server/control/problem/ideal.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

struct ClosedLoopPerformance {
  double cost = 0;  // The divergence from the ideal per step, less the part that no rule changes.
  Vector action_std_sampled;  // The standard deviation of sampled actions.
  Vector action_std_mean;     // The same for mean actions.
};

// Returns one closed-loop pole per row, as (real part, imaginary part).
Matrix ComputePoles(const LinearModel& model, const DecisionRule& rule);

// Evaluates the loop at the ideal's setpoint, with zero disturbances. `estimation_covariance` is
// that of the state estimate's error, or empty. Returns nothing if the loop is unstable.
std::optional<ClosedLoopPerformance> EvaluateClosedLoop(const LinearModel& model,
                                                        const Ideal& ideal,
                                                        const DecisionRule& rule,
                                                        const Matrix& estimation_covariance);

}  // namespace fpd::control
