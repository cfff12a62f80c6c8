// The interface of the methods that solve an optimal control problem in receding horizon.
#pragma once

#include <absl/status/status.h>

#include <memory>
#include <optional>

#include "server/control/model/dynamics.h"
#include "server/control/model/operating_region.h"
#include "server/control/problem/constraint.h"
#include "server/control/problem/cost.h"
#include "server/control/problem/decision_context.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

// Minimize the sum of `cost` along `dynamics`, subject to `constraints` and the actuator limits.
// The state, the setpoints and the actuator limits come with each DecisionContext.
struct ControlProblem {
  std::shared_ptr<const Dynamics> dynamics;
  std::shared_ptr<const Cost> cost;
  ConstraintList constraints;
  std::optional<int> horizon;  // In steps; absent for an infinite horizon.
  // Where `dynamics` is valid. Nonlinear planners require it.
  std::shared_ptr<const OperatingRegion> region;
};

// Not thread-safe.
class Planner {
 public:
  virtual ~Planner() = default;

  // On failure, the previous problem stays in force.
  virtual absl::Status SetProblem(const ControlProblem& problem) = 0;

  // Sets the rule, the mean and the status of `policy`, whose storage is reused between steps.
  // Returns false, with `policy` unspecified, if it finds no finite plan. Requires a problem.
  virtual bool ComputePolicy(const DecisionContext& context, Policy& policy) = 0;
};

}  // namespace fpd::control
