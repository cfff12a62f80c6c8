// Excitation for closed-loop identification: dither and step tests on the actions.
#pragma once

#include "server/control/identification/arx/recursive_arx_estimator.h"
#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/strategy/adaptive/cautious_planner.h"
#include "server/control/strategy/adaptive/step_test.h"
#include "server/control/strategy/strategy.h"

namespace fpd::control {

// Returns each action's typical magnitude: its ideal standard deviation, at most half its range.
Vector ComputeActionScales(const Ideal& ideal, const ActionLimits& limits);
// The standard deviation of the initial excitation, as a fraction of the action's scale.
inline constexpr double kInitialExcitationFraction = 0.15;

// Excites an action in two phases. While its gain is unidentified, which means not statistically
// significant, the variance grows. Afterward, refinement excitation is applied only while the
// uncertainty of the gain has a significant cost.
class ExcitationGenerator {
 public:
  explicit ExcitationGenerator(const StrategyConfig& config);

  const Vector& action_scales() const { return action_scales_; }
  void SetActionScales(const Vector& action_scales) { action_scales_ = action_scales; }

  void RecordAction(const Vector& applied_action);
  // Records whether the latest plan could reach the setpoint.
  void RecordReachability(bool is_reachable) {
    unreachable_step_count_ = is_reachable ? 0 : unreachable_step_count_ + 1;
  }
  // Tests each action's gain in a new estimate, and sets the variance of the first phase.
  void TestGainSignificance(const RecursiveArxEstimator& estimator);

  bool HasUnidentifiedGain() const { return (identification_variances_.array() > 0).any(); }
  // The number of consecutive steps for which HasUnidentifiedGain has held.
  Index unidentified_step_count() const { return unidentified_step_count_; }
  // Whether every gain's test statistic exceeds three times its critical value.
  bool all_gains_significant() const { return all_gains_significant_; }

  // Applies only without a model and with little history. If a gain has long been unidentified, or
  // an action has long been saturated, sets one entry of `action` to the level of a step test and
  // returns true.
  bool ApplyStepTest(const RecursiveArxEstimator& estimator, const ActionLimits& limits,
                     Vector& action) const;

  // Shifts the mean and the offset of `policy` to `nominal_action`, and adds the excitation: to the
  // rule's covariance if actions are sampled, and otherwise as dither on the mean. Returns the
  // largest standard deviation of the excitation, as a fraction of its action's scale.
  double ApplyExcitation(const RecursiveArxEstimator& estimator, const CautiousPlanner& planner,
                         const DecisionContext& context, const Vector& nominal_action,
                         Policy& policy) const;

  void SerializeState(Archive& archive);

 private:
  double ComputeRefinementVariance(const RecursiveArxEstimator& estimator,
                                   const CautiousPlanner& planner, Index action_index,
                                   double rule_variance) const;

  SignalDimensions signals_;
  StrategyOptions options_;
  bool has_model_;
  Vector action_scales_;
  Vector identification_variances_;  // Zero for an action whose gain is identified.
  StepTest step_test_;
  bool all_gains_significant_ = false;
  Index unidentified_step_count_ = 0;
  Index unreachable_step_count_ = 0;  // Consecutive steps with an unreachable setpoint.
  Index step_count_ = 0;              // Of this session, without the history.
};

}  // namespace fpd::control
