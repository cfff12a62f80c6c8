// A trust region that keeps the actions near those already applied while the estimator warms up.
#pragma once

#include "server/control/identification/arx/recursive_arx_estimator.h"
#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/strategy/adaptive/excitation_generator.h"
#include "server/control/strategy/strategy.h"

namespace fpd::control {

// An early estimate can have a small covariance and a large bias, for example if a delay or a
// hidden state has not yet affected the data. Gradually growing actions reveal that before they
// cause a large excursion. An unstable plant needs large actions at once, but a biased model is
// often unstable too, so the region expands quickly only while the measured outputs diverge.
class ActionTrustRegion {
 public:
  // The region is disabled if config.dynamics is given.
  explicit ActionTrustRegion(const StrategyConfig& config);

  // Extends the region toward the action that was applied after the latest RestrictAction.
  void RecordAction(const Vector& applied_action);
  // Sets the expansion rates from the significance and the instability of a new estimate.
  void UpdateExpansion(const RecursiveArxEstimator& estimator,
                       const ExcitationGenerator& excitation);
  // Returns `planned_action`, scaled toward the center of the region until it lies inside. The
  // result is valid until the next call. See ComputeActionScales for `action_scales`.
  const Vector& RestrictAction(const Vector& planned_action, const DecisionContext& context,
                               const Ideal& ideal, const Vector& action_scales);

  void SerializeState(Archive& archive);

 private:
  // Returns whether the tracking error is far above its initial value.
  bool DetectDivergence(const DecisionContext& context, const Ideal& ideal);

  SignalDimensions signals_;
  bool is_disabled_;  // Permanently.
  bool has_unidentified_gain_ = true;
  bool is_model_validated_ = false;  // All gains are significant, and there has been no anomaly.
  Index step_count_ = 0;
  Index inactive_step_count_ = 0;  // Consecutive steps at which the planned action was inside.
  Vector restricted_action_;
  // The range of the actions that were both planned and applied, which excludes the excitation.
  Vector min_action_;
  Vector max_action_;
  double unstable_expansion_ = 0;  // Per step while the outputs diverge, relative to that range.
  Vector initial_outputs_;
  double peak_error_ = 0;  // The largest weighted distance of the outputs from the setpoint.
  Index steps_since_peak_ = 0;
};

}  // namespace fpd::control
