// Constraints along a prediction horizon, in the form that every planner consumes.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "server/control/math/types.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control {

// A restriction on the actions of a plan, in addition to the actuator limits. Steps count from the
// present one.
class Constraint {
 public:
  virtual ~Constraint() = default;

  // The step from which TightenLimits no longer depends on its `step` argument.
  virtual Index GetFirstConstantStep() const { return 0; }
  // Narrows `limits` to what this constraint allows at `step`. The result must be feasible.
  virtual void TightenLimits(Index step, ActionLimits& limits) const = 0;
};

using ConstraintList = std::vector<std::shared_ptr<const Constraint>>;

// The limits at each step of a plan: the actuator limits, tightened by any number of constraints.
class HorizonLimits {
 public:
  HorizonLimits() = default;
  HorizonLimits(const HorizonLimits&) = delete;
  HorizonLimits& operator=(const HorizonLimits&) = delete;

  // `actuator_limits` must stay valid until the next call.
  void ResetLimits(const ActionLimits& actuator_limits, const ConstraintList& constraints);
  void ApplyConstraint(const Constraint& constraint);

  Index first_constant_step() const { return first_constant_step_; }
  const ActionLimits& GetStageLimits(Index step) const {
    return stages_[std::min(step, first_constant_step_)];
  }
  const ActionLimits& GetSteadyStateLimits() const { return stages_[first_constant_step_]; }
  bool HasRateLimit() const;

 private:
  const ActionLimits* stages_ = nullptr;  // The actuator limits, or `tightened_`.
  Index first_constant_step_ = 0;
  std::vector<ActionLimits> tightened_;  // Only grows, so that steady use does not allocate.
};

}  // namespace fpd::control
