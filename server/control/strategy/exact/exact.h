// The `exact` strategy: linear MPC on the user's model, which is the optimal FPD rule.
#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "server/control/planning/linear/linear_mpc_planner.h"
#include "server/control/strategy/strategy.h"

namespace fpd::control {

// Requires config.dynamics, and fails if no rule stabilizes it. `solver` is as in LinearMpcPlanner.
absl::StatusOr<std::unique_ptr<Strategy>> CreateExactStrategy(const StrategyConfig& config,
                                                              LqrSolver solver = nullptr);

}  // namespace fpd::control
