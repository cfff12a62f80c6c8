// The `adaptive` strategy: indirect adaptive control, with Bayesian recursive estimation of an ARX
// model and cautious linear MPC on that model.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "server/control/model/transition.h"
#include "server/control/strategy/strategy.h"

namespace fpd::control {

// Its initial state layout is StateLayout::CreateForLags(config.signals, lag_count). It starts from
// config.dynamics, if given, and from `history`. To resume a session, create it with an empty
// `history` and restore its checkpoint.
absl::StatusOr<std::unique_ptr<Strategy>> CreateAdaptiveStrategy(
    const StrategyConfig& config, int lag_count, const std::vector<Episode>& history);

}  // namespace fpd::control
