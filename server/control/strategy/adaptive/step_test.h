// Step tests: holding an action at a level far from those applied so far.
//
// White excitation hardly moves a slow plant, whose drift can then be mistaken for the action's
// effect. Identification would never finish, or would give a gain of the wrong sign that keeps the
// action saturated.
#pragma once

#include <optional>

#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control {

class StepTest {
 public:
  void RecordAction(const Vector& applied_action);

  // Returns the level at which to hold action `index`, whose typical magnitude is `scale`. Returns
  // nothing if its range is unbounded, or if it has been held at levels far enough apart, as it has
  // after one step test of about 90 steps.
  std::optional<double> SelectLevel(const ActionLimits& limits, Index index, double scale) const;

  void SerializeState(Archive& archive);

 private:
  // An exponentially weighted mean of the applied actions, and its extremes.
  Vector action_mean_;
  Vector min_action_mean_;
  Vector max_action_mean_;
};

}  // namespace fpd::control
