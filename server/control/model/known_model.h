// A state-space model as the user gives it, and its conversion to discrete time.
#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "server/control/model/linear_dynamics.h"
#include "server/control/model/linear_model.h"

namespace fpd::control {

struct KnownModel {
  LinearModel equations;
  bool has_hidden_state = false;  // C or the measurement noise was given, so a filter is needed.
  Matrix measurement_noise;       // A covariance; zero if not given.
  // If set, A, B, E and the constant define dx/dt, and this is the sample time in seconds.
  std::optional<double> continuous_sample_time;
  int delay = 0;  // The dead time of the actions, in steps.
};

// Returns the discrete-time model without the delay, by zero-order hold if `known` is continuous.
absl::StatusOr<LinearModel> DiscretizeModel(const KnownModel& known);

// Returns the discrete-time dynamics, with the state augmented by the delayed actions.
absl::StatusOr<LinearDynamics> BuildDelayAugmentedModel(const KnownModel& known);

}  // namespace fpd::control
