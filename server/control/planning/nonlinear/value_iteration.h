// Approximate value iteration on the operating region. It finds global maneuvers, such as a
// swing-up, that local optimization cannot; being coarse, it only initializes iLQR.
#pragma once

#include <optional>

#include "server/control/planning/nonlinear/action_value_table.h"
#include "server/control/planning/planner.h"

namespace fpd::control {

// Solves `problem` for an infinite horizon, with the disturbances at the center of its region.
// Returns nothing if the dynamics are linear, the dimension is too high, or there is no regulator.
std::optional<ActionValueTable> RunValueIteration(const ControlProblem& problem,
                                                  const Vector& setpoint,
                                                  const ActionLimits& limits);

}  // namespace fpd::control
