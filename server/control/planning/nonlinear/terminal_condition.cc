#include "server/control/planning/nonlinear/terminal_condition.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fpd::control {
namespace {

// The rest of a rollout is negligible below this fraction of its cost.
constexpr double kNegligibleCostFraction = 0.01;
// The standardized radius that is always terminal.
constexpr double kMinTerminalDistance = 0.03;
// A relative error in the value function raises the cost of the rule by about its square.
constexpr double kMaxRelativeValueError = 0.05;

double ComputeDistanceToEquilibrium(const ProblemInstance& instance, const double* state) {
  return instance.region().ComputeDistance(state, instance.regulator().equilibrium().data(),
                                           instance.layout().state_size());
}

}  // namespace

void TerminalSet::ExpandAlongTrajectory(const ProblemInstance& instance,
                                        const Trajectory& trajectory) {
  if (!trajectory.has_reached_terminal_set) return;
  const EquilibriumRegulator& regulator = instance.regulator();
  const double* next_state = &trajectory.stages(trajectory.length, 0);
  const double terminal_value = regulator.EvaluateQuadraticValue(next_state);
  double cost_to_go = terminal_value;
  for (Index t = trajectory.length - 1; t >= instance.preview_length(); --t) {
    const double* state = &trajectory.stages(t, 0);
    cost_to_go += trajectory.residuals.row(t).squaredNorm() / 2 - regulator.equilibrium_cost() +
                  regulator.EvaluateLinearValue(next_state) - regulator.EvaluateLinearValue(state);
    const double value = regulator.EvaluateQuadraticValue(state);
    const bool is_accurate = std::abs(cost_to_go - value) <= kMaxRelativeValueError * value;
    if (!is_accurate || !regulator.IsActionInRange(state)) return;
    // A cost-to-go that consists mostly of the terminal value is no evidence for the value
    // function.
    if (cost_to_go > 4 * terminal_value) {
      max_distance = std::max(max_distance, 1.2 * ComputeDistanceToEquilibrium(instance, state));
      max_value = std::max(max_value, 1.5 * value);
    }
    next_state = state;
  }
}

void TerminalSet::ApplyDecay() {
  max_distance *= 0.995;
  max_value *= 0.99;
}

void TerminalCondition::AddStep(double stage_cost, const double* next_state) {
  const double previous_linear_value =
      std::exchange(linear_value_, instance_.regulator().EvaluateLinearValue(next_state));
  last_cost_ = stage_cost + linear_value_ - previous_linear_value;
  max_cost_ = std::max(max_cost_, last_cost_);
  total_cost_ += last_cost_;
}

bool TerminalCondition::IsSatisfied(const double* state) const {
  const EquilibriumRegulator& regulator = instance_.regulator();
  if (!regulator.is_stabilizable()) return false;
  const double distance = ComputeDistanceToEquilibrium(instance_, state);
  // The value alone is not sufficient: it can vanish far from the equilibrium, as it does for a
  // hanging pendulum whose outputs are a cosine and a sine.
  const bool is_near =
      distance <= kMinTerminalDistance ||
      (distance <= terminal_set_.max_distance &&
       regulator.EvaluateQuadraticValue(state) <= terminal_set_.max_value) ||
      (last_cost_ <= kNegligibleCostFraction * max_cost_ &&
       regulator.EvaluateQuadraticValue(state) <= kNegligibleCostFraction * total_cost_);
  return is_near && regulator.IsActionInRange(state);
}

}  // namespace fpd::control
