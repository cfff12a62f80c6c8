#include "server/control/loop/control_loop.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace fpd::control {
namespace {

constexpr uint32_t kDefaultRideThroughSteps = 10;
constexpr uint32_t kMaxRideThroughSteps = 1'000'000'000;  // Keeps step counts within an int.

Eigen::Map<const Vector> MapVector(std::span<const double> values) {
  return {values.data(), std::ssize(values)};
}

void SetStatus(DecisionStatus status, std::string_view message, LoopResult& result) {
  result.status = status;
  result.status_message = message;
}

}  // namespace

ControlLoop::ControlLoop(std::unique_ptr<Controller> controller,
                         std::shared_ptr<const ControlLoopConfig> config)
    : controller_(std::move(controller)),
      config_(std::move(config)),
      sensor_validator_(config_->signals.output_count) {}

LoopResult ControlLoop::RunStep(const LoopInput& input) {
  validation_ =
      sensor_validator_.ValidateMeasurements(config_->sensors, input.outputs, observation_.outputs);
  FillObservation(input, validation_.is_suspect);
  const Decision& decision = controller_->RunStep(observation_);
  sensor_validator_.ObserveInnovation(decision.innovation);

  if (!has_valid_measurement_) {
    const ActionLimits& limits = config_->limits;
    if (!input.applied_action.empty() && (limits.max - limits.min).allFinite()) {
      transfer_.StartTransfer();
    }
    has_valid_measurement_ = !observation_.outputs.array().isNaN().all();
  }

  mean_ = decision.policy.mean;
  LoopResult result = input.is_manual ? TrackManualAction(decision) : ApplyDecision(decision);
  // A client that has fallen back to the safe action needs a transfer when it reconnects.
  if (input.is_local && std::ranges::equal(input.applied_action, config_->safe_action)) {
    transfer_.StartTransfer();
  }
  if (!validation_.is_faulty_or_suspect() || input.is_manual) last_valid_action_ = action_;
  refused_step_count_ = 0;
  result.is_faulty = validation_.is_faulty_or_suspect() || observation_.disturbances.hasNaN();
  return result;
}

RefusalResult ControlLoop::RefuseStep(std::span<const double> applied_action) {
  static const Diagnostics kNoDiagnostics;
  const Vector last_action = action_;
  const Vector previous_action = applied_action.empty() ? action_ : MapVector(applied_action);
  const int ride_through_steps = GetRideThroughSteps();
  const int previous_count =
      std::exchange(refused_step_count_, std::min(refused_step_count_, ride_through_steps) + 1);
  if (refused_step_count_ > ride_through_steps || previous_action.size() == 0) {
    SelectSafeAction(previous_action);
  } else {
    action_ = previous_action;
    ProjectAction(config_->limits, previous_action, action_);
  }
  return {.result = MakeConstantResult(kNoDiagnostics),
          .has_state_changed =
              refused_step_count_ != previous_count || !AreEqual(last_action, action_)};
}

void ControlLoop::SetConfig(std::shared_ptr<const ControlLoopConfig> config) {
  config_ = std::move(config);
  controller_->SetLimits(config_->limits);
}

void ControlLoop::OverrideAction(std::span<const double> action) { action_ = MapVector(action); }

void ControlLoop::SerializeState(Archive& archive) {
  controller_->SerializeState(archive);
  sensor_validator_.SerializeState(archive);
  transfer_.SerializeState(archive);
  archive.SerializeField("loop.action", action_);
  archive.SerializeField("loop.good_action", last_valid_action_);
  archive.SerializeField("loop.sighted", has_valid_measurement_);
  archive.SerializeField("loop.refusals", refused_step_count_);
}

// Sets everything but the outputs, which come from the SensorValidator.
void ControlLoop::FillObservation(const LoopInput& input, bool is_suspect) {
  const Index output_count = config_->signals.output_count;
  observation_.step = input.step;
  observation_.disturbances = MapVector(input.disturbances);
  observation_.applied_action = MapVector(input.applied_action);
  observation_.continues_episode = input.continues_episode;
  observation_.is_learnable = input.is_learnable && !is_suspect;
  observation_.setpoint = MapVector(input.setpoint);
  observation_.preview = Eigen::Map<const RowMatrix>(
      input.preview.data(), std::ssize(input.preview) / output_count, output_count);
}

LoopResult ControlLoop::TrackManualAction(const Decision& decision) {
  action_ = observation_.applied_action;
  ProjectAction(config_->limits, observation_.applied_action, action_);
  transfer_.StartTransfer();
  LoopResult result = MakePolicyResult(decision);
  SetStatus(DecisionStatus::kManual, validation_.message, result);
  return result;
}

// Applies the controller's action, or the safe action if a sensor fault outlasts the ride-through.
LoopResult ControlLoop::ApplyDecision(const Decision& decision) {
  const Vector& previous_action = observation_.applied_action;
  // Ride-through relies on predictions, which need at least one valid measurement.
  if (validation_.fault_step_count > GetRideThroughSteps() || !has_valid_measurement_) {
    SelectSafeAction(previous_action);
    LoopResult result = MakeConstantResult(decision.policy.diagnostics);
    SetStatus(DecisionStatus::kSafeAction, validation_.message, result);
    return result;
  }

  action_ = decision.action;
  const bool is_rate_limited = transfer_.LimitTransferRate(
      config_->limits, config_->is_plant_unstable, previous_action, mean_, action_);
  LoopResult result = MakePolicyResult(decision);
  if (validation_.fault_step_count > 0) {
    SetStatus(DecisionStatus::kSensorFault, validation_.message, result);
    return result;
  }
  if (!validation_.message.empty()) {
    SetStatus(DecisionStatus::kUnexpected, validation_.message, result);
  } else if (is_rate_limited && result.status == DecisionStatus::kOk) {
    SetStatus(DecisionStatus::kBumplessTransfer, "bumpless transfer from the applied action",
              result);
  }
  ReportMissingDisturbance(result);
  return result;
}

// Feedback continues for as long as a disturbance is missing, so any other message is kept.
void ControlLoop::ReportMissingDisturbance(LoopResult& result) {
  for (Index i = 0; i < observation_.disturbances.size(); ++i) {
    if (!std::isnan(observation_.disturbances[i])) continue;
    status_message_ =
        fmt::format("'{}' is missing, so its last value is held{}{}", config_->disturbance_names[i],
                    result.status_message.empty() ? "" : "; ", result.status_message);
    SetStatus(DecisionStatus::kSensorFault, status_message_, result);
    return;
  }
}

void ControlLoop::SelectSafeAction(const Vector& previous_action) {
  if (config_->safe_action.size() > 0) {
    action_ = config_->safe_action;
  } else if (last_valid_action_.size() > 0) {
    action_ = last_valid_action_;
  } else if (previous_action.size() > 0) {
    action_ = previous_action;
  } else {
    action_.setZero(config_->signals.action_count);
  }
  ProjectAction(config_->limits, previous_action, action_);
  if (previous_action.size() > 0) transfer_.StartTransfer();
}

LoopResult ControlLoop::MakePolicyResult(const Decision& decision) const {
  return {.action = action_,
          .mean = mean_,
          .rule = decision.policy.rule,
          .rule_state = decision.rule_state,
          .rule_state_layout = GetStateLayout(),
          .probabilities = decision.policy.probabilities,
          .diagnostics = decision.policy.diagnostics,
          .status = decision.policy.status,
          .status_message = decision.policy.status_message};
}

// A client that loses its connection continues with the last rule, so that must hold `action_`.
LoopResult ControlLoop::MakeConstantResult(const Diagnostics& diagnostics) {
  static const Vector kEmpty;
  const SignalDimensions& signals = config_->signals;
  constant_rule_.gain.setZero(signals.action_count, signals.output_count);
  constant_rule_.offset = action_;
  constant_rule_.covariance.setZero(signals.action_count, signals.action_count);
  return {.action = action_,
          .mean = action_,
          .rule = constant_rule_,
          .rule_state = kEmpty,
          .rule_state_layout = StateLayout::CreateForLags(signals, 1),
          .probabilities = kEmpty,
          .diagnostics = diagnostics};
}

int ControlLoop::GetRideThroughSteps() const {
  return static_cast<int>(
      std::min(config_->ride_through.value_or(kDefaultRideThroughSteps), kMaxRideThroughSteps));
}

}  // namespace fpd::control
