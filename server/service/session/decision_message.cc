#include "server/service/session/decision_message.h"

#include "proto/support/status.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

v1::Status ToApiStatus(control::DecisionStatus status) {
  using enum control::DecisionStatus;
  switch (status) {
    case kOk:
      return v1::STATUS_OK;
    case kFallbackPolicy:
      return v1::STATUS_HELD_BACK;
    case kNoSimilarState:
      return v1::STATUS_NO_SIMILAR_STATE;
    case kUnexplored:
      return v1::STATUS_UNEXPLORED;
    case kUnreachable:
      return v1::STATUS_UNREACHABLE;
    case kUnexpected:
      return v1::STATUS_UNEXPECTED;
    case kSensorFault:
      return v1::STATUS_SENSOR_FAULT;
    case kSafeAction:
      return v1::STATUS_SAFE_ACTION;
    case kManual:
      return v1::STATUS_MANUAL;
    case kBumplessTransfer:
      return v1::STATUS_HANDOVER;
    case kUnstable:
      return v1::STATUS_UNSTABLE;
    case kShortHorizon:
      return v1::STATUS_SHORT_HORIZON;
  }
  return v1::STATUS_UNSPECIFIED;
}

// `message` is a v1::Decision or a v1::DesignResponse.
void WriteRule(const control::DecisionRule& rule, auto& message) {
  WriteMatrix(rule.gain, message.mutable_gain());
  WriteVector(rule.offset, message.mutable_offset());
  WriteMatrix(rule.covariance, message.mutable_covariance());
}

void WriteDiagnostics(const control::Diagnostics& diagnostics, v1::Grounds& message) {
  message.Clear();
  for (const auto& [name, value] : diagnostics.values) {
    v1::Figure* entry = message.add_figures();
    entry->mutable_name()->assign(name);
    entry->set_value(value);
  }
  message.set_neighbours(diagnostics.neighbor_count);
  message.set_nearest(diagnostics.nearest_distance);
  message.set_farthest(diagnostics.farthest_distance);
}

}  // namespace

void WriteActionAndRule(const control::LoopResult& result, v1::Decision& decision) {
  WriteVector(result.action, decision.mutable_action());
  WriteVector(result.mean, decision.mutable_mean());
  WriteRule(result.rule, decision);
  WriteVector(result.rule_state, decision.mutable_rule_state());
  WriteRuleStateLayout(result.rule_state_layout, decision);
  WriteVector(result.probabilities, decision.mutable_probabilities());
}

void WriteDecision(const control::LoopResult& result, v1::Decision& decision) {
  WriteActionAndRule(result, decision);
  decision.set_status(ToApiStatus(result.status));
  decision.mutable_note()->assign(result.status_message);
  const control::Diagnostics& diagnostics = result.diagnostics;
  if (decision.has_grounds() || !diagnostics.values.empty() || diagnostics.neighbor_count > 0) {
    WriteDiagnostics(diagnostics, *decision.mutable_grounds());
  }
}

void WriteRuleStateLayout(const control::StateLayout& layout, v1::Decision& decision) {
  if (layout.hidden_state_count == 0 && layout.state_size() == layout.signals.output_count) {
    decision.clear_rule_state_layout();
    return;
  }
  v1::RuleStateLayout& message = *decision.mutable_rule_state_layout();
  message.set_estimated_state_count(layout.hidden_state_count);
  message.set_state_lag_count(layout.output_lag_count);
  message.set_action_lag_count(layout.action_lag_count);
  message.set_disturbance_lag_count(layout.disturbance_lag_count);
}

void WriteRefusal(const absl::Status& cause, v1::Decision& decision) {
  decision.set_status(v1::STATUS_REFUSED);
  decision.clear_note();
  decision.set_error(GetErrorMessage(cause));
  decision.set_error_code(static_cast<int>(cause.code()));
}

void WriteDesign(const control::ControllerDesign& design, v1::DesignResponse& response) {
  WriteRule(design.policy.rule, response);
  response.set_status(ToApiStatus(design.policy.status));
  response.set_note(design.policy.status_message);
  if (design.poles.size() > 0) WriteMatrix(design.poles, response.mutable_poles());
  if (!design.performance) return;
  response.set_cost(design.performance->cost);
  WriteVector(design.performance->action_std_sampled, response.mutable_action_std_sampled());
  WriteVector(design.performance->action_std_mean, response.mutable_action_std_mean());
}

}  // namespace fpd::service
