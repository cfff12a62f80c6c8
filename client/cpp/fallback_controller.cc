#include "client/cpp/fallback_controller.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <numeric>
#include <utility>

#include "client/cpp/action_limits.h"

namespace fpd::inline client_api {
namespace {

bool IsFiniteVector(const google::protobuf::RepeatedField<double>& values, int expected_size) {
  return values.size() == expected_size &&
         std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

// Whether every measurement is present, finite and within [state_min, state_max].
bool HasValidMeasurements(const v1::Step& step, const v1::Environment& environment) {
  if (!step.missing().empty() || !IsFiniteVector(step.state(), environment.states_size())) {
    return false;
  }
  for (int i = 0; i < step.state_size(); ++i) {
    if (i < environment.state_min_size() && step.state(i) < environment.state_min(i)) return false;
    if (i < environment.state_max_size() && step.state(i) > environment.state_max(i)) return false;
  }
  return true;
}

// Returns an empty vector if the sizes do not match or the product is not finite.
std::vector<double> MultiplyMatrixVector(const v1::Matrix& matrix,
                                         const std::vector<double>& vector) {
  if (matrix.rows() * vector.size() != static_cast<std::size_t>(matrix.values_size())) return {};
  std::vector<double> product(matrix.rows());
  for (const double* row = matrix.values().data(); double& sum : product) {
    sum = std::inner_product(vector.begin(), vector.end(), row, 0.0);
    if (!std::isfinite(sum)) return {};
    row += vector.size();
  }
  return product;
}

}  // namespace

FallbackController::FallbackController(const v1::OpenSessionResponse& open_response)
    : filter_(open_response.filter()) {
  ObserveDecision(open_response.latest());
}

void FallbackController::ObserveDecision(const v1::Decision& decision) {
  if (decision.action().empty()) return;
  outage_start_time_.reset();
  last_action_.assign_range(decision.action());
  held_action_ = last_action_;
  if (!decision.rule_state().empty()) rule_state_.assign_range(decision.rule_state());
  switch (decision.status()) {
    case v1::STATUS_REFUSED:
    case v1::STATUS_ACKNOWLEDGED:
      return;  // The previous rule remains valid.
    case v1::STATUS_SAFE_ACTION:
    case v1::STATUS_MANUAL:
    case v1::STATUS_HANDOVER:
      offset_.clear();  // The rule did not set this action, so switching to it would cause a bump.
      return;
    case v1::STATUS_SENSOR_FAULT:
      // This status can mask a handover, so it does not enable the rule. It can also persist, so a
      // rule that is already enabled is updated.
      if (offset_.empty()) return;
      [[fallthrough]];
    default:
      if (!decision.mean().empty()) held_action_.assign_range(decision.mean());
      if (decision.rule_state().empty()) rule_state_.clear();
      gain_ = decision.gain();
      offset_.assign_range(decision.offset());
      layout_.reset();
      if (decision.has_rule_state_layout()) layout_ = decision.rule_state_layout();
  }
}

bool FallbackController::UpdateRuleState(const v1::Step& step, const v1::Environment& environment) {
  if (filter_.rows() > 0 && UpdateKalmanEstimate(step, environment)) return true;
  const bool has_estimator =
      filter_.rows() > 0 || (layout_ && layout_->estimated_state_count() > 0);
  // The measurements can replace an estimate only if the model's states are its outputs.
  if (has_estimator && environment.model().has_c()) return false;
  return ShiftLags(step, environment);
}

// The estimate is discarded after a missing or invalid measurement, and on a new episode.
bool FallbackController::UpdateKalmanEstimate(const v1::Step& step,
                                              const v1::Environment& environment) {
  std::vector<double> filter_input = std::exchange(rule_state_, {});
  if (step.new_episode() || !step.missing_disturbances().empty() ||
      !HasValidMeasurements(step, environment)) {
    return false;
  }
  filter_input.append_range(last_action_);
  filter_input.append_range(step.state());
  filter_input.append_range(step.disturbances());
  filter_input.push_back(1);
  rule_state_ = MultiplyMatrixVector(filter_, filter_input);
  return !rule_state_.empty();
}

// Shifts the measurements and the last action into the rule's state. The lagged disturbances stay
// constant, as does the present one, which is part of the offset.
bool FallbackController::ShiftLags(const v1::Step& step, const v1::Environment& environment) {
  const std::ptrdiff_t state_count = environment.states_size();
  const std::ptrdiff_t action_count = environment.actions_size();
  const v1::RuleStateLayout& layout = layout_ ? *layout_ : v1::RuleStateLayout::default_instance();
  std::ptrdiff_t state_lag_count = std::max(layout.state_lag_count(), 1U);
  std::ptrdiff_t action_lag_count = layout.action_lag_count();
  const std::ptrdiff_t disturbance_lag_count = layout.disturbance_lag_count();
  if (std::ssize(rule_state_) != state_lag_count * state_count + action_lag_count * action_count +
                                     disturbance_lag_count * environment.disturbances_size()) {
    // No lags are known. If the rule needs any, ComputeRuleMean rejects this state for its size.
    if (!HasValidMeasurements(step, environment)) return false;
    rule_state_.assign(state_count, 0);
    state_lag_count = 1;
    action_lag_count = 0;
  }

  const auto first_action = rule_state_.begin() + state_lag_count * state_count;
  std::shift_right(rule_state_.begin(), first_action, state_count);
  std::shift_right(first_action, first_action + action_lag_count * action_count, action_count);
  if (action_lag_count > 0) std::ranges::copy(last_action_, first_action);
  if (!HasValidMeasurements(step, environment)) return false;
  for (std::ptrdiff_t lag = 0; lag < (step.new_episode() ? state_lag_count : 1); ++lag) {
    std::ranges::copy(step.state(), rule_state_.begin() + lag * state_count);
  }
  return true;
}

std::optional<std::vector<double>> FallbackController::ComputeRuleMean() const {
  std::vector<double> mean = MultiplyMatrixVector(gain_, rule_state_);
  if (offset_.empty() || mean.size() != offset_.size()) return std::nullopt;
  std::ranges::transform(offset_, mean, mean.begin(), std::minus());
  return mean;
}

v1::Decision FallbackController::ComputeDecision(
    const v1::Step& step, const v1::Environment& environment,
    std::chrono::duration<double> local_control_timeout) {
  const auto now = std::chrono::steady_clock::now();
  if (!outage_start_time_) outage_start_time_ = now;
  const bool is_within_timeout = now - *outage_start_time_ < local_control_timeout;
  if (IsFiniteVector(step.applied(), environment.actions_size())) {
    last_action_.assign_range(step.applied());
  }
  if (held_action_.empty()) held_action_ = last_action_;
  const bool is_state_valid = UpdateRuleState(step, environment);

  v1::Decision decision;
  if (step.mode() == v1::MODE_MANUAL && !last_action_.empty()) {
    held_action_ = last_action_;
    offset_.clear();
    decision.set_note("an operator is in charge");
  } else if (auto mean = is_within_timeout && is_state_valid ? ComputeRuleMean() : std::nullopt) {
    held_action_ = *std::move(mean);
    *decision.mutable_gain() = gain_;
    decision.mutable_offset()->Add(offset_.begin(), offset_.end());
    if (!std::ranges::equal(rule_state_, step.state())) {
      decision.mutable_rule_state()->Add(rule_state_.begin(), rule_state_.end());
    }
    if (layout_) *decision.mutable_rule_state_layout() = *layout_;
    decision.set_note("acting on the last rule");
  } else if ((!is_within_timeout || held_action_.empty()) && !environment.safe_action().empty()) {
    held_action_.assign_range(environment.safe_action());
    decision.set_note("taking the safe action");
  } else {
    held_action_.resize(environment.actions_size());
    decision.set_note("holding the action");
  }
  last_action_ = ProjectAction(held_action_, last_action_, environment);
  // A later step holds the action that the plant received, not the unconstrained mean.
  if (decision.has_gain()) held_action_ = last_action_;

  decision.set_step(step.step());
  decision.set_status(v1::STATUS_LOCAL);
  decision.set_revision(environment.revision());
  decision.mutable_action()->Add(last_action_.begin(), last_action_.end());
  *decision.mutable_mean() = decision.action();
  return decision;
}

}  // namespace fpd::inline client_api
