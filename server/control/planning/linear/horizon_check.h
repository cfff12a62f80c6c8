// Detects a finite horizon that is too short for the model.
#pragma once

#include <string>

#include "server/control/planning/linear/lqr_solution.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

struct HorizonDiagnosis {
  DecisionStatus status = DecisionStatus::kOk;
  std::string message;
};

// Checks the rule of the first stage, which receding-horizon control applies at every step. Returns
// kUnstable if it does not stabilize the model, and kShortHorizon if it has no feedback.
HorizonDiagnosis CheckHorizon(const LqrSolution& solution);

}  // namespace fpd::control
