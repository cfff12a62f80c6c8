// The `approximate` strategy: Kárný's Bayesian learning of the value function, on a known model.
#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "server/control/strategy/strategy.h"

namespace fpd::control {

// Requires config.dynamics. Fails if the model has no process noise, or if there is a horizon.
absl::StatusOr<std::unique_ptr<Strategy>> CreateApproximateStrategy(const StrategyConfig& config);

}  // namespace fpd::control
