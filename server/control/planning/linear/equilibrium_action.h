// The action that a running plant was receiving, for a first step that does not report it.
#pragma once

#include <optional>

#include "server/control/model/linear_model.h"
#include "server/control/model/state_layout.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control {

// Returns the constant action under which `model` keeps the outputs at their present values.
// `state` has the same outputs at every lag and zero past actions. `limits` must give every action
// a finite range; returns nothing if the action exceeds that range by over a quarter of its width.
std::optional<Vector> ComputeEquilibriumAction(const LinearModel& model, const StateLayout& layout,
                                               const Vector& state, const Vector& disturbances,
                                               const ActionLimits& limits);

}  // namespace fpd::control
