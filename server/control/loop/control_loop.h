// A Controller with its safety logic: sensor validation, ride-through, the safe action, manual mode
// and bumpless transfer. It is deterministic, so a session resumes by replaying its steps.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "server/control/estimation/sensor_validator.h"
#include "server/control/loop/bumpless_transfer.h"
#include "server/control/loop/controller.h"
#include "server/control/math/archive.h"
#include "server/control/math/signal_names.h"
#include "server/control/math/types.h"
#include "server/control/model/state_layout.h"
#include "server/control/problem/action_limits.h"
#include "server/control/problem/ideal.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

// The settings of one environment revision; see fpd/v1/environment.proto.
struct ControlLoopConfig {
  SignalDimensions signals;
  ActionLimits limits;
  SensorConfig sensors;
  SignalNames disturbance_names;  // One per disturbance.
  Vector safe_action;             // If empty, the last action based on valid measurements is held.
  // The number of faulty or refused steps before the safe action applies; absent for the default.
  std::optional<uint32_t> ride_through;
  bool is_plant_unstable = false;  // IsTooUnstableForTransfer of the known model, if there is one.
};

// The data of one step, whose sizes the caller has validated.
struct LoopInput {
  int64_t step = 0;
  std::span<const double> outputs;         // As measured; NaN for a missing one.
  std::span<const double> disturbances;    // NaN for a missing one.
  std::span<const double> applied_action;  // Empty before the first action.
  std::span<const double> setpoint;        // Empty for the ideal's setpoint.
  std::span<const double> preview;         // Future setpoints, row-major; may be empty.
  bool continues_episode = false;          // See Observation.
  bool is_learnable = true;
  bool is_manual = false;  // An operator sets the action, and the loop tracks it.
  bool is_local = false;   // The client decided this step itself, during an outage.
};

// A view into the ControlLoop, valid until the next call of a non-const method.
struct LoopResult {
  const Vector& action;  // The action to apply, within the limits.
  const Vector& mean;    // The action without sampling noise; in manual mode, the recommendation.
  // The rule that a disconnected client continues with. For the safe action and for a refused step
  // it is constant, and `rule_state` and `probabilities` are empty.
  const DecisionRule& rule;
  const Vector& rule_state;  // See Decision.
  StateLayout rule_state_layout;
  const Vector& probabilities;
  const Diagnostics& diagnostics;
  DecisionStatus status = DecisionStatus::kOk;
  std::string_view status_message;
  bool is_faulty = false;  // A measurement or a disturbance was missing, invalid or suspect.
};

struct RefusalResult {
  LoopResult result;               // Its status is kOk and its diagnostics are empty.
  bool has_state_changed = false;  // The loop needs a new checkpoint.
};

class ControlLoop final : public Serializable {
 public:
  ControlLoop(std::unique_ptr<Controller> controller,
              std::shared_ptr<const ControlLoopConfig> config);

  LoopResult RunStep(const LoopInput& input);

  // Gives the action for a step that the caller refused: the previous action during ride-through,
  // and then the safe action. `applied_action` is empty if it is unknown.
  RefusalResult RefuseStep(std::span<const double> applied_action);

  // Switches to another revision, which must have the same signals.
  void SetConfig(std::shared_ptr<const ControlLoopConfig> config);
  absl::Status SetIdeal(const Ideal& ideal) { return controller_->SetIdeal(ideal); }

  // See Controller.
  const StateLayout& GetStateLayout() const { return controller_->GetStateLayout(); }
  Matrix ComputeFilterMatrix() const { return controller_->ComputeFilterMatrix(); }

  // The latest action returned; empty before the first.
  const Vector& action() const { return action_; }
  // Replaces that action, when a replayed step decides differently from the original step because
  // the history has changed since.
  void OverrideAction(std::span<const double> action);

  void SerializeState(Archive& archive) override;

 private:
  void FillObservation(const LoopInput& input, bool is_suspect);
  LoopResult TrackManualAction(const Decision& decision);
  LoopResult ApplyDecision(const Decision& decision);
  void ReportMissingDisturbance(LoopResult& result);
  void SelectSafeAction(const Vector& previous_action);
  LoopResult MakePolicyResult(const Decision& decision) const;
  LoopResult MakeConstantResult(const Diagnostics& diagnostics);
  int GetRideThroughSteps() const;

  std::unique_ptr<Controller> controller_;
  std::shared_ptr<const ControlLoopConfig> config_;
  SensorValidator sensor_validator_;
  BumplessTransfer transfer_;
  Vector action_;
  Vector last_valid_action_;            // The latest action that was based on valid measurements.
  bool has_valid_measurement_ = false;  // At this step or any earlier one.
  int refused_step_count_ = 0;          // Consecutive.

  // Workspace, so that a step does not allocate, and the storage behind LoopResult.
  Observation observation_;
  SensorValidator::Result validation_;
  Vector mean_;
  DecisionRule constant_rule_;
  std::string status_message_;
};

}  // namespace fpd::control
