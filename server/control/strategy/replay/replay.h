// The `replay` strategy: the lazy-learning FPD rule of Guy, Fakhimi Derakhshan and Štěch. Among the
// nearest neighbors of the present state, it selects the one whose next `horizon` steps have the
// highest density under the ideal, and repeats that neighbor's action.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>

#include "server/control/identification/local/transition_index.h"
#include "server/control/strategy/strategy.h"

namespace fpd::control {

// Returns the latest index. Called at each step, so it must not block.
using TransitionIndexGetter = std::function<std::shared_ptr<const TransitionIndex>()>;

// Returns the layout that the TransitionIndex must have. Fails if the options request forgetting or
// offset-free control.
absl::StatusOr<RegressorLayout> GetReplayRegressorLayout(const StrategyConfig& config,
                                                         int lag_count);

std::unique_ptr<Strategy> CreateReplayStrategy(const StrategyConfig& config,
                                               TransitionIndexGetter get_index);

}  // namespace fpd::control
