// The inputs to planning that change from step to step.
#pragma once

#include <cstdint>

#include "server/control/math/types.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control {

struct DecisionContext {
  int64_t step;
  const Vector& state;
  const Vector& disturbances;
  const Vector& previous_action;  // The origin of the rate limit; empty before the first action.
  const Vector& setpoint;         // Of the outputs.
  const RowMatrix& preview;       // The setpoints from the next step on, one per row; may be empty.
  const Vector& bias;             // The estimated offset to add to each next state; empty for zero.
  const ActionLimits& limits;
  // In [0, 1]. Blends a given ideal action mean (at 0) with the steady-state action (at 1).
  double steady_state_action_weight = 0;
};

}  // namespace fpd::control
