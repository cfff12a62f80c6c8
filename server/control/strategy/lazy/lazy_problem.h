// The control problem that `lazy` solves on a learned model.
#pragma once

#include <memory>
#include <optional>

#include "server/control/model/local_model_network.h"
#include "server/control/planning/planner.h"
#include "server/control/problem/ideal.h"

namespace fpd::control {

// The cost is the divergence from `ideal`, plus a penalty that keeps each unexplored action on the
// behavior policy. The constraint limits extrapolation beyond the logged actions.
ControlProblem BuildLazyProblem(const std::shared_ptr<const LocalModelNetwork>& model,
                                const Ideal& ideal, std::optional<int> horizon);

// Returns the fraction for MultiStartIlqrPlanner::SetConstraintBackoff.
double ComputeConstraintBackoff(const LocalModelNetwork& model);

}  // namespace fpd::control
