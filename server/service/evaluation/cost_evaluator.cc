#include "server/service/evaluation/cost_evaluator.h"

#include "server/service/spec/fields.h"

namespace fpd::service {

CostEvaluator::CostEvaluator(Catalog& catalog, const ValidatedEnvironment& environment)
    : catalog_(catalog),
      environment_(environment),
      is_origin_equilibrium_(environment.model && environment.model->equations.constant.isZero(0) &&
                             environment.signals.disturbance_count == 0) {}

void CostEvaluator::SelectIdeal(const storage::Block& block, size_t row) {
  const std::string& name = block.ideal_names[block.ideal_indices[row]];
  if (block.ideal_versions[row] == ideal_version_ && name == ideal_name_) return;
  ideal_name_ = name;
  ideal_version_ = block.ideal_versions[row];
  ideal_ = catalog_.FindIdeal(environment_, ideal_name_, ideal_version_).value_or(nullptr);
  // An ideal that was created after the step only reuses the name of a deleted one.
  if (ideal_ && ideal_->message.created() > block.write_times_ms[row] / 1e3 + 1) ideal_ = nullptr;
  if (!ideal_) return;
  divergence_.emplace(ideal_->distribution);
  has_state_feedback_ = !ideal_->distribution.state.feedback.isZero(0);
  has_action_feedback_ = !ideal_->distribution.action.feedback.isZero(0);
}

bool CostEvaluator::IsOutputWeighted(size_t output_index) const {
  const auto index = static_cast<Index>(output_index);
  return !ideal_ || ideal_->distribution.state.precision(index, index) > 0;
}

StepCost CostEvaluator::EvaluateStep(const storage::Block& block, size_t row, bool is_consecutive) {
  StepCost cost;
  if (!ideal_ || (block.flags[row] & storage::kFaulty) != 0) return cost;
  if (is_consecutive && (has_state_feedback_ || has_action_feedback_)) {
    previous_output_error_ =
        ViewAsVector(block.states[row - 1]) - ViewAsVector(block.setpoints[row - 1]);
  }
  // A term without feedback is not given the previous outputs, which may be NaN.
  const Vector omitted;
  if (is_consecutive || !has_state_feedback_) {
    output_error_ = ViewAsVector(block.states[row]) - ViewAsVector(block.setpoints[row]);
    cost.state = divergence_->state.EvaluateCost(
        has_state_feedback_ ? previous_output_error_ : omitted, omitted, output_error_);
  }
  const std::optional<Vector>& action_mean = ideal_->distribution.action.mean;
  if (is_consecutive && (action_mean || (is_origin_equilibrium_ &&
                                         ViewAsVector(block.setpoints[row - 1]).isZero(0)))) {
    action_error_ = ViewAsVector(block.actions[row]);
    if (action_mean) action_error_ -= *action_mean;
    cost.action = divergence_->action.EvaluateCost(
        has_action_feedback_ ? previous_output_error_ : omitted, action_error_, omitted);
  }
  return cost;
}

}  // namespace fpd::service
