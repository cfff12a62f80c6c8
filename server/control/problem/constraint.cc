#include "server/control/problem/constraint.h"

namespace fpd::control {

void HorizonLimits::ResetLimits(const ActionLimits& actuator_limits,
                                const ConstraintList& constraints) {
  stages_ = &actuator_limits;
  first_constant_step_ = 0;
  for (const auto& constraint : constraints) ApplyConstraint(*constraint);
}

void HorizonLimits::ApplyConstraint(const Constraint& constraint) {
  const bool owns_stages = stages_ == tightened_.data();
  const Index last_step = std::max(first_constant_step_, constraint.GetFirstConstantStep());
  if (std::ssize(tightened_) <= last_step) tightened_.resize(last_step + 1);
  if (!owns_stages) tightened_[0] = *stages_;
  for (Index step = first_constant_step_ + 1; step <= last_step; ++step) {
    tightened_[step] = tightened_[first_constant_step_];
  }
  stages_ = tightened_.data();
  first_constant_step_ = last_step;
  for (Index step = 0; step <= last_step; ++step) constraint.TightenLimits(step, tightened_[step]);
}

bool HorizonLimits::HasRateLimit() const {
  return std::any_of(stages_, stages_ + first_constant_step_ + 1, [](const ActionLimits& limits) {
    return limits.max_change.array().isFinite().any();
  });
}

}  // namespace fpd::control
