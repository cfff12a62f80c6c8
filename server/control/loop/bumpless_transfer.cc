#include "server/control/loop/bumpless_transfer.h"

#include <utility>

#include "server/control/math/linear_algebra.h"

namespace fpd::control {

bool IsTooUnstableForTransfer(const LinearModel& model) {
  constexpr double kMaxSpectralRadius = 1.02;
  return !IsStable(model.A / kMaxSpectralRadius);
}

bool BumplessTransfer::LimitTransferRate(const ActionLimits& limits, bool is_plant_unstable,
                                         const Vector& previous_action, Vector& mean,
                                         Vector& action) {
  if (rate_fraction_ >= 1) return false;
  const double fraction = std::exchange(rate_fraction_, 1.5 * rate_fraction_);
  if (previous_action.size() == 0 || limits.choices.rows() > 0) return false;

  const Eigen::ArrayXd range = limits.max - limits.min;
  const Vector max_change =
      fraction * range.isFinite().select(range, (mean - previous_action).array().abs());
  ActionLimits transfer_limits = limits;
  transfer_limits.max_change = limits.max_change.cwiseMin(max_change);
  const Vector unclamped_action = action;
  ProjectAction(transfer_limits, previous_action, mean);
  ProjectAction(transfer_limits, previous_action, action);
  const bool is_limited = action != unclamped_action;
  if (!is_limited || (fraction == kInitialRateFraction && is_plant_unstable)) rate_fraction_ = 1;
  return is_limited;
}

}  // namespace fpd::control
