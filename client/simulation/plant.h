// A simulated plant: a spec's linear model, or one of the built-in nonlinear plants.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "client/simulation/conversion.h"

namespace fpd::simulation {

// With state x, action a, and standard normal vectors w and v,
//
//   x' = compute_next_state(x, a) + process_noise_factor w,
//   measurements = compute_outputs(x) + measurement_noise_factor v.
struct Plant {
  Index action_count() const { return nominal_action.size(); }

  // An action well inside the actuators' range. The delay line is initialized with it.
  Vector nominal_action;
  std::function<Vector(const Vector& state, const Vector& action)> compute_next_state;
  std::function<Vector(const Vector& state)> compute_outputs = [](const Vector& state) {
    return state;
  };
  // Whether `state` terminates the episode early.
  std::function<bool(const Vector& state)> is_failure_state = [](const Vector&) { return false; };
  // An empty factor means no noise.
  Matrix process_noise_factor;
  Matrix measurement_noise_factor;
  int delay = 0;  // The dead time of the actions, in steps.
  // The constant measured disturbances. `compute_next_state` already includes their effect.
  Vector disturbances;

  Vector initial_state;
  // The box from which random initial states are sampled.
  Vector initial_state_min;
  Vector initial_state_max;
  // The gain of a baseline PD controller on the measurements; empty if none is known.
  Matrix pd_gain;
};

// The initial state is zero. `disturbances` has one entry per column of the model's E.
Plant CreateLinearPlant(const PlantModel& model, const Vector& disturbances);

inline constexpr std::string_view kBuiltInPlantNames = "pendulum, tanks, reactor or cartpole";
std::optional<Plant> CreateBuiltInPlant(std::string_view name);

}  // namespace fpd::simulation
