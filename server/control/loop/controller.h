// One control step from measurements to an action: state estimation, learning, fault detection,
// offset removal, planning and sampling. It is the same for every strategy.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "server/control/estimation/disturbance_estimator.h"
#include "server/control/estimation/response_fault_detector.h"
#include "server/control/estimation/state_estimator.h"
#include "server/control/math/archive.h"
#include "server/control/math/signal_names.h"
#include "server/control/math/types.h"
#include "server/control/model/state_layout.h"
#include "server/control/planning/linear/closed_loop_analysis.h"
#include "server/control/problem/action_limits.h"
#include "server/control/problem/ideal.h"
#include "server/control/problem/policy.h"
#include "server/control/problem/sampler.h"
#include "server/control/strategy/strategy.h"

namespace fpd::control {

struct Observation {
  int64_t step = 0;
  Vector outputs;         // NaN for a missing or rejected measurement.
  Vector disturbances;    // NaN for a missing one, which holds its last value, or zero.
  Vector applied_action;  // Since the previous observation; empty before the first action.
  // The plant reached these outputs from the previous observation under `applied_action`.
  bool continues_episode = false;
  bool is_learnable = true;  // The data may be used to update models and the disturbance estimate.
  Vector setpoint;           // Empty for the ideal's setpoint.
  RowMatrix preview;         // See DecisionContext.
};

struct Decision {
  Policy policy;
  Vector action;  // Within the limits.
  // The state that policy.rule.gain multiplies; empty if it equals the measured outputs.
  Vector rule_state;
  // The outputs minus their one-step prediction: NaN for a missing output, and empty if there was
  // no prediction.
  Vector innovation;
};

struct ControllerDesign {
  Policy policy;
  Matrix poles;  // See ComputePoles. Empty if there is no model.
  // Absent if there is no model, or if the closed loop is unstable.
  std::optional<ClosedLoopPerformance> performance;
};

class Controller final : public Serializable {
 public:
  Controller(const StrategyConfig& config, std::unique_ptr<StateEstimator> estimator,
             std::unique_ptr<Strategy> strategy);

  // Estimates the state, learns and decides. The result is valid until the next call.
  const Decision& RunStep(const Observation& observation);

  // Returns the policy at the ideal's setpoint, with its closed-loop analysis. This runs a step, so
  // the controller must not be used for control afterward.
  ControllerDesign ComputeDesign();

  // The layout of the present state, and so of the latest Decision::rule_state.
  const StateLayout& GetStateLayout() const { return estimator_->GetStateLayout(); }

  // See StateEstimator::ComputeFilterMatrix. The estimated disturbance is not included.
  Matrix ComputeFilterMatrix() const;

  // A failure changes nothing.
  absl::Status SetIdeal(const Ideal& ideal);
  void SetLimits(const ActionLimits& limits) { limits_ = limits; }

  void SerializeState(Archive& archive) override;

 private:
  void PredictOutputs(const Observation& observation);
  void EstimateState(const Observation& observation);
  void InitializeLagState(const Observation& observation);
  void LearnTransition(const Observation& observation);
  void DetectResponseFault(const Observation& observation, const Vector& setpoint);
  void EstimateDisturbance(const Observation& observation);
  void ComputePolicy(const Observation& observation, const Vector& setpoint);
  void SelectAction(const Observation& observation);
  double ComputeMaxAdaptationGain() const;

  SignalDimensions signals_;
  SignalNames output_names_;
  StrategyOptions options_;
  ActionLimits limits_;
  Ideal ideal_;
  Vector ideal_setpoint_;
  std::unique_ptr<StateEstimator> estimator_;
  std::unique_ptr<Strategy> strategy_;
  DisturbanceEstimator disturbance_estimator_;
  ResponseFaultDetector fault_detector_;
  Sampler sampler_;

  // The values at the latest step.
  Vector outputs_;                  // With missing entries imputed; empty before the first step.
  Vector disturbances_;             // With missing entries imputed.
  Vector steps_since_measurement_;  // Per output; infinite if it has none in this episode.
  Vector bias_;                     // See DecisionContext.
  double steady_state_action_weight_ = 0;
  double max_adaptation_gain_ = 0;
  int learnable_step_count_ = 0;  // Consecutive observations that are learnable.
  int complete_step_count_ = 0;   // Consecutive ones that are learnable and have no missing value.
  Decision decision_;

  // Workspace, so that a step does not allocate.
  Vector applied_action_;
  Vector predicted_state_;
  Vector predicted_outputs_;
  Vector innovation_per_step_;  // Divided by the number of steps since the last measurement.
  Vector previous_outputs_;
  Vector previous_disturbances_;
  Vector previous_state_;
};

}  // namespace fpd::control
