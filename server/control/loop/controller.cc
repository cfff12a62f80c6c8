#include "server/control/loop/controller.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "proto/support/status.h"
#include "server/control/math/dense.h"
#include "server/control/planning/linear/equilibrium_action.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control {
namespace {

// Bounds on the fraction of a steady-state error that one step removes.
constexpr double kMinAdaptationGain = 0.02;
constexpr double kMaxAdaptationGain = 0.1;
constexpr int kMaxCountedSteps = 1000;  // Exceeds any lag count.

}  // namespace

Controller::Controller(const StrategyConfig& config, std::unique_ptr<StateEstimator> estimator,
                       std::unique_ptr<Strategy> strategy)
    : signals_(config.signals),
      output_names_(config.output_names),
      options_(config.options),
      limits_(config.limits),
      ideal_(config.ideal),
      ideal_setpoint_(ideal_.GetSetpoint()),
      estimator_(std::move(estimator)),
      strategy_(std::move(strategy)),
      disturbance_estimator_(signals_.output_count),
      fault_detector_(signals_.output_count),
      sampler_(options_.seed),
      disturbances_(Vector::Zero(signals_.disturbance_count)),
      steps_since_measurement_(Vector::Zero(signals_.output_count)) {}

const Decision& Controller::RunStep(const Observation& observation) {
  const Vector& setpoint = observation.setpoint.size() > 0 ? observation.setpoint : ideal_setpoint_;
  // An output that has never been measured is imputed as its setpoint, which causes no feedback.
  if (outputs_.size() == 0) outputs_ = setpoint;
  PredictOutputs(observation);
  EstimateState(observation);
  if (observation.applied_action.size() == 0 && estimator_->lag_count() > 1) {
    InitializeLagState(observation);
  }
  LearnTransition(observation);
  DetectResponseFault(observation, setpoint);
  EstimateDisturbance(observation);
  ComputePolicy(observation, setpoint);
  SelectAction(observation);
  return decision_;
}

// Sets the predicted state and outputs and the innovation. Without a prediction, clears the state
// and the innovation.
void Controller::PredictOutputs(const Observation& observation) {
  const LinearModel* model = strategy_->GetLinearModel();
  const Vector& state = estimator_->GetEstimate();
  const bool continues_episode =
      observation.continues_episode && observation.applied_action.size() > 0;
  if (continues_episode && model != nullptr && model->A.cols() == state.size()) {
    predicted_state_ = model->constant;
    AddProduct(predicted_state_, model->A, state);
    AddProduct(predicted_state_, model->B, observation.applied_action);
    AddProduct(predicted_state_, model->E, disturbances_);
    if (bias_.size() == state.size()) predicted_state_ += bias_;
    // The prediction of an unstable model diverges while measurements are missing.
    predicted_state_ = predicted_state_.cwiseMax(-1e100).cwiseMin(1e100);
    predicted_outputs_.setZero(signals_.output_count);
    AddProduct(predicted_outputs_, model->C, predicted_state_);
    decision_.innovation = observation.outputs - predicted_outputs_;
    innovation_per_step_ = decision_.innovation.array() / (steps_since_measurement_.array() + 1);
  } else {
    predicted_state_.resize(0);
    decision_.innovation.resize(0);
    innovation_per_step_.resize(0);
  }
}

void Controller::EstimateState(const Observation& observation) {
  const bool continues_episode = observation.continues_episode &&
                                 observation.applied_action.size() > 0 &&
                                 estimator_->GetEstimate().size() > 0;
  previous_state_ = estimator_->GetEstimate();
  previous_outputs_ = outputs_;
  const Vector& substitutes = predicted_state_.size() > 0 ? predicted_outputs_ : previous_outputs_;
  outputs_ = observation.outputs.array().isNaN().select(substitutes, observation.outputs);
  previous_disturbances_ = disturbances_;
  const Vector& disturbances = observation.disturbances;
  disturbances_ = disturbances.array().isNaN().select(previous_disturbances_, disturbances);
  if (observation.applied_action.size() > 0) {
    applied_action_ = observation.applied_action;
  } else {
    applied_action_.setZero(signals_.action_count);
  }

  const Measurement measurement{.outputs = observation.outputs,
                                .imputed_outputs = outputs_,
                                .disturbances = disturbances_,
                                .applied_action = applied_action_,
                                .predicted_state = predicted_state_};
  if (continues_episode) {
    estimator_->UpdateEstimate(measurement);
  } else {
    estimator_->ResetEstimate(measurement);
    learnable_step_count_ = complete_step_count_ = 0;
    steps_since_measurement_.setConstant(std::numeric_limits<double>::infinity());
  }
  steps_since_measurement_ =
      observation.outputs.array().isNaN().select(steps_since_measurement_.array() + 1, 0);
  learnable_step_count_ =
      observation.is_learnable ? std::min(learnable_step_count_ + 1, kMaxCountedSteps) : 0;
  const bool is_complete =
      observation.is_learnable && !observation.outputs.hasNaN() && !disturbances.hasNaN();
  complete_step_count_ = is_complete ? std::min(complete_step_count_ + 1, kMaxCountedSteps) : 0;
}

// Fills the past actions of the state with the equilibrium action. With zeros there, a plant at its
// operating point would appear to be far from equilibrium.
void Controller::InitializeLagState(const Observation& observation) {
  constexpr int kLocalIterationCount = 4;
  if (!(limits_.max - limits_.min).allFinite()) return;
  const auto reset_estimate = [&](const Vector& action) {
    estimator_->ResetEstimate(
        {observation.outputs, outputs_, disturbances_, action, predicted_state_});
  };
  const Vector zero_action_state = estimator_->GetEstimate();
  // A strategy that has a model only after ComputePolicy linearizes at the given state, so the
  // equilibrium needs a fixed-point iteration.
  const bool is_local_model = strategy_->GetLinearModel() == nullptr;
  std::optional<Vector> action;
  for (int iteration = 0; iteration < (is_local_model ? kLocalIterationCount : 1); ++iteration) {
    if (is_local_model) {
      reset_estimate(action.value_or((limits_.min + limits_.max) / 2));
      ComputePolicy(observation, outputs_);
    }
    if (strategy_->GetLinearModel() == nullptr) break;
    action = ComputeEquilibriumAction(*strategy_->GetLinearModel(), GetStateLayout(),
                                      zero_action_state, disturbances_, limits_);
  }
  reset_estimate(action.value_or(applied_action_));
}

void Controller::LearnTransition(const Observation& observation) {
  if (complete_step_count_ > estimator_->lag_count()) {
    strategy_->ObserveTransition({.state = previous_state_,
                                  .disturbances = previous_disturbances_,
                                  .action = observation.applied_action,
                                  .next_state = estimator_->GetEstimate()});
  }
}

void Controller::DetectResponseFault(const Observation& observation, const Vector& setpoint) {
  const auto action = applied_action_.array();
  fault_detector_.AddSample(
      {.outputs = observation.outputs,
       .innovation = innovation_per_step_,
       .disturbance_estimate = disturbance_estimator_.estimate(),
       .setpoint = setpoint,
       .precision = ideal_.state.precision,
       .is_saturated = (action <= limits_.min.array() || action >= limits_.max.array()).any()});
}

void Controller::EstimateDisturbance(const Observation& observation) {
  const bool has_setpoint =
      ideal_.state.mean || observation.setpoint.size() > 0 || observation.preview.rows() > 0;
  if (!options_.offset_free.value_or(has_setpoint)) {
    bias_.resize(0);
    steady_state_action_weight_ = 0;
    return;
  }
  if (decision_.innovation.size() > 0) {
    if (learnable_step_count_ > estimator_->lag_count()) {
      disturbance_estimator_.UpdateEstimate(innovation_per_step_, outputs_, max_adaptation_gain_);
    }
    steady_state_action_weight_ += max_adaptation_gain_ * (1 - steady_state_action_weight_);
  }
  estimator_->ComputeStateBias(disturbance_estimator_.estimate(), bias_);
}

void Controller::ComputePolicy(const Observation& observation, const Vector& setpoint) {
  if (const int lag_count = strategy_->GetRequiredLagCount();
      lag_count > 0 && lag_count != estimator_->lag_count()) {
    estimator_->SetLagCount(lag_count);
    if (bias_.size() > 0) estimator_->ComputeStateBias(disturbance_estimator_.estimate(), bias_);
  }
  const Vector& state = estimator_->GetEstimate();
  Policy& policy = decision_.policy;
  if (limits_.choices.rows() == 0) policy.probabilities.resize(0);
  strategy_->ComputePolicy({.step = observation.step,
                            .state = state,
                            .disturbances = disturbances_,
                            .previous_action = observation.applied_action,
                            .setpoint = setpoint,
                            .preview = observation.preview,
                            .bias = bias_,
                            .limits = limits_,
                            .steady_state_action_weight = steady_state_action_weight_},
                           policy);
  ClampAction(limits_, observation.applied_action, policy.mean);
  max_adaptation_gain_ = ComputeMaxAdaptationGain();

  if (state.size() == signals_.output_count && state == observation.outputs) {
    decision_.rule_state.resize(0);
  } else {
    decision_.rule_state = state;
  }
  if (const std::optional<Index> unresponsive = fault_detector_.FindUnresponsiveOutput()) {
    policy.status = DecisionStatus::kUnexpected;
    policy.status_message = fmt::format("{} does not respond to the actions as the model predicts",
                                        GetSignalName(output_names_, "state", *unresponsive));
  }
}

void Controller::SelectAction(const Observation& observation) {
  const Policy& policy = decision_.policy;
  Vector& action = decision_.action;
  if (limits_.choices.rows() > 0 && policy.probabilities.size() == limits_.choices.rows()) {
    Index choice = 0;
    policy.probabilities.maxCoeff(&choice);
    if (options_.sample) {
      choice = sampler_.SampleCategorical(observation.step, policy.probabilities);
    }
    action = limits_.choices.row(choice);
  } else if (options_.sample) {
    sampler_.SampleGaussian(observation.step, policy, limits_, observation.applied_action, action);
  } else {
    action = policy.mean;
  }
  ProjectAction(limits_, observation.applied_action, action);
}

// Offset removal must be slower than both the closed loop and the state estimator. trace(L B) is
// the total shift of the poles by the rule.
double Controller::ComputeMaxAdaptationGain() const {
  const LinearModel* model = strategy_->GetLinearModel();
  const Matrix& gain = decision_.policy.rule.gain;
  if (model == nullptr || model->B.rows() != gain.cols()) return kMinAdaptationGain;
  const double pole_shift = gain.cwiseProduct(model->B.transpose()).sum() / gain.rows();
  return std::clamp(std::min(pole_shift, estimator_->GetConvergenceRate()) / 2, kMinAdaptationGain,
                    kMaxAdaptationGain);
}

ControllerDesign Controller::ComputeDesign() {
  RunStep({.outputs = ideal_setpoint_, .disturbances = Vector::Zero(signals_.disturbance_count)});
  ControllerDesign design{.policy = decision_.policy};
  const LinearModel* model = strategy_->GetLinearModel();
  if (model != nullptr && model->B.rows() == design.policy.rule.gain.cols()) {
    design.poles = ComputePoles(*model, design.policy.rule);
    design.performance =
        EvaluateClosedLoop(*model, ideal_, design.policy.rule, estimator_->GetErrorCovariance());
  }
  return design;
}

Matrix Controller::ComputeFilterMatrix() const {
  const LinearModel* model = strategy_->GetLinearModel();
  return model != nullptr ? estimator_->ComputeFilterMatrix(*model) : Matrix();
}

absl::Status Controller::SetIdeal(const Ideal& ideal) {
  FPD_RETURN_IF_ERROR(strategy_->SetIdeal(ideal));
  ideal_ = ideal;
  ideal_setpoint_ = ideal.GetSetpoint();
  return absl::OkStatus();
}

void Controller::SerializeState(Archive& archive) {
  strategy_->SerializeState(archive);
  estimator_->SerializeState(archive);
  disturbance_estimator_.SerializeState(archive);
  fault_detector_.SerializeState(archive);
  archive.SerializeField("controller.readings", outputs_);
  archive.SerializeField("controller.disturbances", disturbances_);
  archive.SerializeField("controller.silence", steps_since_measurement_);
  archive.SerializeField("controller.heeded_steps", learnable_step_count_);
  archive.SerializeField("controller.bias", bias_);
  archive.SerializeField("controller.insistence", steady_state_action_weight_);
  archive.SerializeField("controller.pace", max_adaptation_gain_);
  archive.SerializeField("controller.trusted_steps", complete_step_count_);
}

}  // namespace fpd::control
