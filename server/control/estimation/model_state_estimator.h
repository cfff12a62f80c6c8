// The state estimator for a state-space model that the user gives.
#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "server/control/estimation/state_estimator.h"
#include "server/control/model/known_model.h"

namespace fpd::control {

// Estimates the state of BuildDelayAugmentedModel(known): the measured outputs, or a Kalman
// filter's estimate if the model has a hidden state, followed by the delayed actions. Fails if a
// hidden state is not detectable.
absl::StatusOr<std::unique_ptr<StateEstimator>> CreateModelStateEstimator(const KnownModel& known);

}  // namespace fpd::control
