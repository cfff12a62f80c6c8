// Bumpless transfer: takes over the actuators smoothly from an operator, another controller or the
// safe action.
#pragma once

#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/model/linear_model.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control {

// Whether `model` has a mode that grows by 2% per step or more, so that the plant could diverge
// during a transfer of full length.
bool IsTooUnstableForTransfer(const LinearModel& model);

// A temporary rate limit. The first step may move each action by 4% of its range, and the limit
// grows by a factor of 1.5 per step, so a transfer ends within eight steps. For an unbounded
// action, the fraction applies to the distance to the planned action instead.
class BumplessTransfer {
 public:
  void StartTransfer() { rate_fraction_ = kInitialRateFraction; }

  // Limits the change of `mean` and `action` from `previous_action`, and returns whether `action`
  // was modified. If `is_plant_unstable`, the transfer lasts only one step.
  bool LimitTransferRate(const ActionLimits& limits, bool is_plant_unstable,
                         const Vector& previous_action, Vector& mean, Vector& action);

  void SerializeState(Archive& archive) {
    archive.SerializeField("handover.share", rate_fraction_);
  }

 private:
  static constexpr double kInitialRateFraction = 0.04;
  double rate_fraction_ = 1;  // 1 or more if no transfer is in progress.
};

}  // namespace fpd::control
