// Estimation of the policy that generated a history, and a test of each action's excitation.
#pragma once

#include "server/control/identification/local/regressor_layout.h"
#include "server/control/identification/local/transition_table.h"
#include "server/control/model/behavior_policy.h"

namespace fpd::control {

// `is_plant_linear` enables a significance test of each action's effect on the outputs.
BehaviorPolicy EstimateBehaviorPolicy(const TransitionTable& transitions,
                                      const RegressorLayout& layout, bool is_plant_linear);

}  // namespace fpd::control
