#include "server/control/planning/nonlinear/ilqr_solver.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace fpd::control {
namespace {

// Limits the plan length times the cube of the stage size, which is the work of a backward pass.
constexpr Index kMaxBackwardPassWork = 300'000;
constexpr double kRelativeCostTolerance = 1e-4;
constexpr double kDivergenceDistance = 20;  // Standardized.

}  // namespace

void IlqrSolver::BeginDecision(ProblemInstance& instance, const DecisionContext& context) {
  instance_ = &instance;
  previous_action_ = context.previous_action;
  is_rate_limited_ = instance_->limits().HasRateLimit();
  simulated_step_count_ = 0;
  initial_augmented_state_.resize(instance_->layout().augmented_state_size());
  initial_augmented_state_ << context.state, context.disturbances;

  const std::optional<int> horizon = instance_->problem().horizon;
  const Index stage_size = instance_->layout().stage_size();
  const Index affordable_length = kMaxBackwardPassWork / (stage_size * stage_size * stage_size);
  lengths_.max = horizon.value_or(std::clamp<Index>(affordable_length, 30, kMaxPlanLength));
  lengths_.min =
      horizon.value_or(std::clamp(instance_->preview_length(), kMinPlanLength, lengths_.max));
}

void IlqrSolver::RollOut(ActionFunction compute_action, LengthRange lengths, double max_cost,
                         Trajectory& trajectory) {
  ProblemInstance& instance = *instance_;
  const OperatingRegion& region = instance.region();
  const EquilibriumRegulator& regulator = instance.regulator();
  const RowMatrix& jacobian = instance.dynamics_jacobian();
  const Index augmented_state_size = initial_augmented_state_.size();
  const Index action_count = instance.layout().signals.action_count;
  const bool has_finite_horizon = instance.problem().horizon.has_value();
  trajectory.stages.resize(lengths_.max + 1, augmented_state_size + action_count);
  trajectory.jacobians.resize(lengths_.max, jacobian.size());
  trajectory.residuals.resize(lengths_.max, instance.residuals().size());
  trajectory.stages.row(0).head(augmented_state_size) = initial_augmented_state_;

  TerminalCondition terminal_condition(instance, terminal_set_, initial_augmented_state_.data());
  const auto has_diverged = [&](const double* stage) {
    const auto is_far_from = [&](const Vector& point) {
      return region.ComputeDistance(stage, point.data(), augmented_state_size) >
             kDivergenceDistance;
    };
    return is_far_from(initial_augmented_state_) && is_far_from(region.standardizer.center);
  };
  // Rotated costs are nonnegative only around a stabilizable equilibrium.
  const bool can_prune = !has_finite_horizon && regulator.is_stabilizable();
  trajectory.cost = INFINITY;
  trajectory.has_reached_terminal_set = false;
  trajectory.length = 0;
  while (trajectory.length < lengths.max && !trajectory.has_reached_terminal_set) {
    const Index t = trajectory.length++;
    ++simulated_step_count_;
    double* stage = &trajectory.stages(t, 0);
    double* next_stage = &trajectory.stages(t + 1, 0);
    const double* previous_action =
        GetPreviousAction(trajectory, t, action_count, previous_action_);
    compute_action(t, previous_action, stage);
    const ActionLimits& limits = instance.limits().GetStageLimits(t);
    for (Index i = 0; i < action_count; ++i) {
      const auto [lower, upper] = GetFeasibleInterval(limits, previous_action, i);
      stage[augmented_state_size + i] = std::clamp(stage[augmented_state_size + i], lower, upper);
    }
    terminal_condition.AddStep(instance.SimulateStep(t, stage, next_stage), next_stage);
    std::copy_n(jacobian.data(), jacobian.size(), &trajectory.jacobians(t, 0));
    std::ranges::copy(instance.residuals(), &trajectory.residuals(t, 0));
    if (can_prune && terminal_condition.total_cost() > max_cost) return;
    if (trajectory.length < lengths.min) continue;
    if (has_diverged(next_stage)) break;
    trajectory.has_reached_terminal_set = terminal_condition.IsSatisfied(next_stage);
  }
  const double* terminal_state = &trajectory.stages(trajectory.length, 0);
  double cost = terminal_condition.total_cost() +
                (has_finite_horizon ? -regulator.EvaluateLinearValue(terminal_state)
                                    : regulator.EvaluateQuadraticValue(terminal_state));
  if (has_diverged(terminal_state)) {
    cost += static_cast<double>(lengths_.max - trajectory.length) *
            std::abs(terminal_condition.last_cost());
  }
  if (std::isfinite(cost)) trajectory.cost = cost;
}

// Writes the action of `policy` at `step`, with its feedforward term scaled by `step_size`. After
// the end of its trajectory the regulator takes over.
void IlqrSolver::ApplyPolicy(const TrajectoryPolicy& policy, Index step, double step_size,
                             const double* previous_action, double* stage) const {
  const Index augmented_state_size = initial_augmented_state_.size();
  if (step >= policy.trajectory.length) {
    instance_->regulator().ComputeAction(stage, stage + augmented_state_size);
    return;
  }
  const OperatingRegion& region = instance_->region();
  const SignalDimensions& signals = instance_->layout().signals;
  const Index state_size = augmented_state_size - signals.disturbance_count;
  const double* nominal = &policy.trajectory.stages(step, 0);
  const double* gain = &policy.gains(step, 0);
  for (Index i = 0; i < signals.action_count; ++i) {
    double action =
        nominal[augmented_state_size + i] + step_size * policy.feedforward_terms(step, i);
    for (Index j = 0; j < state_size; ++j) {
      action += *gain++ * region.ComputeDifference(j, stage[j], nominal[j]);
    }
    for (Index j = 0; j < signals.action_count && is_rate_limited_; ++j, ++gain) {
      if (step > 0 && previous_action != nullptr) {
        action += *gain * (previous_action[j] -
                           policy.trajectory.stages(step - 1, augmented_state_size + j));
      }
    }
    stage[augmented_state_size + i] = action;
  }
}

void IlqrSolver::RollOutPolicy(Index first_step, LengthRange lengths, TrajectoryPolicy& policy) {
  RollOut([&](Index t, const double* previous_action,
              double* stage) { ApplyPolicy(policy, first_step + t, 1, previous_action, stage); },
          lengths, INFINITY, trial_);
  std::swap(policy.trajectory, trial_);
}

// Alternates backward passes with a backtracking line search, at a fixed length. On return, the
// feedforward terms are zero if the line search has used them.
void IlqrSolver::RunIterations(int max_iterations, TrajectoryPolicy& policy) {
  Trajectory& trajectory = policy.trajectory;
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    if (iteration > 0 && IsBudgetExhausted()) return;
    const double expected_reduction =
        backward_pass_.ComputePolicy(*instance_, previous_action_, is_rate_limited_, policy);
    if (expected_reduction <= kRelativeCostTolerance * std::abs(trajectory.cost)) return;
    for (const double step_size : {1.0, 0.4, 0.1, 0.02}) {
      RollOut([&](Index t, const double* previous_action,
                  double* stage) { ApplyPolicy(policy, t, step_size, previous_action, stage); },
              {trajectory.length, trajectory.length}, trajectory.cost, trial_);
      if (trial_.cost < trajectory.cost) break;
    }
    policy.feedforward_terms.topRows(trajectory.length).setZero();
    const double reduction = trajectory.cost - trial_.cost;
    if (reduction <= 0) return;
    std::swap(trajectory, trial_);
    if (iteration > 0 && reduction < 10 * kRelativeCostTolerance * std::abs(trajectory.cost))
      return;
    // The quadratic model was accurate, so a further iteration would gain little.
    if (std::abs(reduction - expected_reduction) < 0.05 * expected_reduction) return;
  }
}

// Optimizes at the present length first, which keeps the plan within a narrow basin. Its cost is
// comparable with others only once it is extended to the terminal set or the maximum length.
void IlqrSolver::OptimizePolicy(int max_iterations, TrajectoryPolicy& policy) {
  const Trajectory& trajectory = policy.trajectory;
  if (!std::isfinite(trajectory.cost)) return;
  RunIterations(max_iterations, policy);
  if (trajectory.has_reached_terminal_set || trajectory.length == lengths_.max) return;
  RollOutPolicy(0, lengths_, policy);
  if (std::isfinite(trajectory.cost)) RunIterations(max_iterations, policy);
}

void IlqrSolver::ShiftPolicy(TrajectoryPolicy& policy) {
  const Trajectory& trajectory = policy.trajectory;
  const Index remaining_length = trajectory.length - (trajectory.has_reached_terminal_set ? 1 : 0);
  RollOutPolicy(1, {lengths_.min, std::max(lengths_.min, remaining_length)}, policy);
}

}  // namespace fpd::control
