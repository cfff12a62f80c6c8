#include "server/control/strategy/adaptive/action_trust_region.h"

#include <algorithm>
#include <cmath>

#include "server/control/math/linear_algebra.h"
#include "server/control/model/arx_model.h"

namespace fpd::control {

ActionTrustRegion::ActionTrustRegion(const StrategyConfig& config)
    : signals_(config.signals), is_disabled_(config.dynamics != nullptr) {}

void ActionTrustRegion::RecordAction(const Vector& applied_action) {
  if (is_disabled_ || restricted_action_.size() == 0) return;
  if (min_action_.size() == 0) min_action_ = max_action_ = applied_action;
  min_action_ = min_action_.cwiseMin(applied_action.cwiseMax(restricted_action_));
  max_action_ = max_action_.cwiseMax(applied_action.cwiseMin(restricted_action_));
  ++step_count_;
}

void ActionTrustRegion::UpdateExpansion(const RecursiveArxEstimator& estimator,
                                        const ExcitationGenerator& excitation) {
  // Thresholds on the model's spectral radius.
  constexpr double kUnstableRadius = 1.05;
  constexpr double kStronglyUnstableRadius = 1.3;
  const Index estimator_steps = estimator.step_count();
  has_unidentified_gain_ = excitation.HasUnidentifiedGain();
  is_model_validated_ = excitation.all_gains_significant() && !estimator.has_anomaly();
  // Disabling the region while it still restricts the plan would release the largest errors.
  is_disabled_ |= estimator_steps >= kWarmupSteps &&
                  inactive_step_count_ >= std::min(step_count_, kInitialPhaseSteps);
  const ArxEstimate& estimate = estimator.estimate();
  if (is_disabled_ || estimator_steps < kMinStepsForInference || !estimate.has_covariance()) return;
  const Matrix A =
      ConvertArxToStateSpace(signals_, estimate.coefficients, estimate.noise_covariance).A;
  const bool is_model_unreliable =
      has_unidentified_gain_ || (estimator_steps < kInitialPhaseSteps && estimator.has_anomaly());
  if (IsStable(A / (is_model_unreliable ? kStronglyUnstableRadius : kUnstableRadius))) {
    unstable_expansion_ = 0;
  } else {
    unstable_expansion_ = is_model_unreliable || !IsStable(A / kStronglyUnstableRadius) ? 2 : 1;
  }
}

bool ActionTrustRegion::DetectDivergence(const DecisionContext& context, const Ideal& ideal) {
  constexpr double kDivergenceRatio = 3;
  const auto compute_error_norm = [&](const Vector& outputs) {
    const Vector error = outputs - context.setpoint;
    return std::sqrt(std::abs(error.dot(ideal.state.precision.lazyProduct(error))));
  };
  const auto outputs = context.state.head(signals_.output_count);
  if (initial_outputs_.size() == 0) initial_outputs_ = outputs;
  const double error_norm = compute_error_norm(outputs);
  steps_since_peak_ = error_norm > peak_error_ ? 0 : steps_since_peak_ + 1;
  peak_error_ = std::max(peak_error_, error_norm);
  return error_norm >= kDivergenceRatio * compute_error_norm(initial_outputs_);
}

const Vector& ActionTrustRegion::RestrictAction(const Vector& planned_action,
                                                const DecisionContext& context, const Ideal& ideal,
                                                const Vector& action_scales) {
  // The expansion per step beyond the recorded range, relative to the action's scale.
  constexpr double kMinBaseExpansion = 0.05;
  constexpr double kMaxBaseExpansion = 0.5;
  constexpr double kRampSteps = 180;
  constexpr double kDecayStartSteps = 25;
  constexpr Index kMaxStepsSincePeak = 5;
  restricted_action_ = planned_action;
  if (is_disabled_) return restricted_action_;
  const bool is_diverging = DetectDivergence(context, ideal);
  if (min_action_.size() == 0) return restricted_action_;

  const double ramp_fraction =
      has_unidentified_gain_ ? 0 : std::min(static_cast<double>(step_count_) / kRampSteps, 1.0);
  const double base_expansion =
      is_diverging || is_model_validated_
          ? kMaxBaseExpansion
          : std::lerp(kMinBaseExpansion, kMaxBaseExpansion, ramp_fraction);
  // A plant that has stayed bounded for many steps is not strongly unstable, even if its model is.
  const double decay =
      std::min(std::pow(kDecayStartSteps / static_cast<double>(step_count_ + 1), 2), 1.0);
  const double unstable_expansion =
      is_diverging && steps_since_peak_ <= kMaxStepsSincePeak ? unstable_expansion_ * decay : 0;

  // One factor scales all actions, which preserves any cancellation between them.
  double fraction = 1;
  const Vector center = (min_action_ + max_action_) / 2;
  for (Index i = 0; i < center.size(); ++i) {
    const double padded_range = max_action_[i] - min_action_[i] + 3 * action_scales[i];
    const double margin =
        std::max(unstable_expansion * padded_range, base_expansion * action_scales[i]);
    const double radius = max_action_[i] - center[i] + margin;
    fraction = std::min(fraction, radius / std::abs(planned_action[i] - center[i]));
  }
  inactive_step_count_ = fraction < 1 ? 0 : inactive_step_count_ + 1;
  if (fraction < 1) restricted_action_ = center + fraction * (planned_action - center);
  return restricted_action_;
}

void ActionTrustRegion::SerializeState(Archive& archive) {
  archive.SerializeField("restraint.lifted", is_disabled_);
  archive.SerializeField("restraint.searching", has_unidentified_gain_);
  archive.SerializeField("restraint.assured", is_model_validated_);
  archive.SerializeField("restraint.steps", step_count_);
  archive.SerializeField("restraint.free_steps", inactive_step_count_);
  archive.SerializeField("restraint.held", restricted_action_);
  archive.SerializeField("restraint.lowest", min_action_);
  archive.SerializeField("restraint.highest", max_action_);
  archive.SerializeField("restraint.stride", unstable_expansion_);
  archive.SerializeField("restraint.first_readings", initial_outputs_);
  archive.SerializeField("restraint.farthest", peak_error_);
  archive.SerializeField("restraint.since_farthest", steps_since_peak_);
}

}  // namespace fpd::control
