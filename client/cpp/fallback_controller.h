// Computes decisions locally while the server is unreachable, as specified by OutagePolicy.
#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "fpd/v1/environment.pb.h"
#include "fpd/v1/spec.pb.h"
#include "fpd/v1/step.pb.h"

namespace fpd::inline client_api {

class FallbackController {
 public:
  explicit FallbackController(const v1::OpenSessionResponse& open_response);

  // Records a decision from the server, which ends any outage.
  void ObserveDecision(const v1::Decision& decision);

  // Applies the last decision rule until the outage has lasted `local_control_timeout`, and the
  // safe action afterwards.
  v1::Decision ComputeDecision(const v1::Step& step, const v1::Environment& environment,
                               std::chrono::duration<double> local_control_timeout);

 private:
  // Each returns whether `rule_state_` is valid for `step` afterwards.
  bool UpdateRuleState(const v1::Step& step, const v1::Environment& environment);
  bool UpdateKalmanEstimate(const v1::Step& step, const v1::Environment& environment);
  bool ShiftLags(const v1::Step& step, const v1::Environment& environment);

  std::optional<std::vector<double>> ComputeRuleMean() const;

  // The steady-state Kalman filter of OpenSessionResponse.filter; empty if there is none.
  v1::Matrix filter_;
  // The rule's mean is offset_ - gain_ * rule_state_. An empty offset means no usable rule.
  v1::Matrix gain_;
  std::vector<double> offset_;
  std::optional<v1::RuleStateLayout> layout_;  // Absent means one sample of the states.
  std::vector<double> rule_state_;
  // The action to hold without a rule. It is a mean, because a random sample held for seconds would
  // act as a step disturbance.
  std::vector<double> held_action_;
  std::vector<double> last_action_;
  std::optional<std::chrono::steady_clock::time_point> outage_start_time_;
};

}  // namespace fpd::inline client_api
