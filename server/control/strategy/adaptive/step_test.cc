#include "server/control/strategy/adaptive/step_test.h"

#include <algorithm>
#include <cmath>

namespace fpd::control {

void StepTest::RecordAction(const Vector& applied_action) {
  constexpr double kWindowSteps = 128;
  if (action_mean_.size() == 0) action_mean_ = min_action_mean_ = max_action_mean_ = applied_action;
  action_mean_ += (applied_action - action_mean_) / kWindowSteps;
  min_action_mean_ = min_action_mean_.cwiseMin(action_mean_);
  max_action_mean_ = max_action_mean_.cwiseMax(action_mean_);
}

std::optional<double> StepTest::SelectLevel(const ActionLimits& limits, Index index,
                                            double scale) const {
  const double lower = limits.min[index];
  const double upper = limits.max[index];
  if (action_mean_.size() == 0 || !std::isfinite(upper - lower)) return std::nullopt;
  const double amplitude = std::min(4 * scale, (upper - lower) / 2);
  const double min_level = min_action_mean_[index];
  const double max_level = max_action_mean_[index];
  if (max_level - min_level >= amplitude / 2) return std::nullopt;
  const bool is_upward = upper - min_level >= max_level - lower;
  return std::clamp(is_upward ? min_level + amplitude : max_level - amplitude, lower, upper);
}

void StepTest::SerializeState(Archive& archive) {
  archive.SerializeField("excursion.mean", action_mean_);
  archive.SerializeField("excursion.lowest", min_action_mean_);
  archive.SerializeField("excursion.highest", max_action_mean_);
}

}  // namespace fpd::control
