#include "server/control/planning/nonlinear/ilqr_backward_pass.h"

#include <algorithm>

#include "server/control/math/dense.h"

namespace fpd::control {
namespace {

// These matrices have few rows, for which plain loops are several times faster than Eigen's
// products of run-time size.

// sum += A'B.
void AddTransposedProduct(const RowMatrix& A, const RowMatrix& B, RowMatrix& sum) {
  for (Index k = 0; k < A.rows(); ++k) {
    for (Index i = 0; i < A.cols(); ++i) {
      const double factor = A(k, i);
      if (factor == 0) continue;
      for (Index j = 0; j < B.cols(); ++j) sum(i, j) += factor * B(k, j);
    }
  }
}

// sum += A'b.
void AddTransposedProduct(const RowMatrix& A, const double* b, Vector& sum) {
  for (Index k = 0; k < A.rows(); ++k) {
    for (Index i = 0; i < A.cols(); ++i) sum[i] += A(k, i) * b[k];
  }
}

// Row `target` -= factor * row `source`.
void SubtractRow(RowMatrix& matrix, Index target, double factor, Index source) {
  for (Index j = 0; j < matrix.cols(); ++j) matrix(target, j) -= factor * matrix(source, j);
}

}  // namespace

double IlqrBackwardPass::ComputePolicy(ProblemInstance& instance, const Vector& previous_action,
                                       bool is_rate_limited, TrajectoryPolicy& policy) {
  Initialize(instance, is_rate_limited, policy);
  const Trajectory& trajectory = policy.trajectory;
  const Index action_count = rule_.rows();
  double expected_cost_reduction = 0;
  for (Index t = trajectory.length - 1; t >= 0; --t) {
    ExpandActionValue(instance, trajectory, t);
    MinimizeActionValue(instance.limits().GetStageLimits(t),
                        GetPreviousAction(trajectory, t, action_count, previous_action),
                        GetPreviousAction(trajectory, t + 1, action_count, previous_action));
    if (t == 0) {
      policy.action_hessian = Q_.bottomRightCorner(action_count, action_count);
      policy.next_value_hessian = value_hessian_;
      policy.next_value_gradient = value_gradient_;
    }
    policy.feedforward_terms.row(t) = rule_.col(deviation_size_);
    RowMatrix::Map(&policy.gains(t, 0), action_count, deviation_size_) =
        rule_.leftCols(deviation_size_);
    expected_cost_reduction += SubstituteRule();
  }
  return expected_cost_reduction;
}

// Sizes the storage, and sets the constant rows of the dynamics and the terminal cost.
void IlqrBackwardPass::Initialize(const ProblemInstance& instance, bool is_rate_limited,
                                  TrajectoryPolicy& policy) {
  const StateLayout& layout = instance.layout();
  const Trajectory& trajectory = policy.trajectory;
  const Index state_size = layout.state_size();
  const Index action_count = layout.signals.action_count;
  deviation_size_ = state_size + (is_rate_limited ? action_count : 0);
  const Index width = deviation_size_ + action_count;

  dynamics_jacobian_.setZero(deviation_size_, width);
  for (Index row = layout.plant_state_size(); const Index source : instance.shift_sources()) {
    if (source < state_size) {
      dynamics_jacobian_(row, source) = 1;
    } else if (source >= layout.augmented_state_size()) {
      dynamics_jacobian_(row, deviation_size_ + source - layout.augmented_state_size()) = 1;
    }
    ++row;
  }
  if (is_rate_limited) {
    dynamics_jacobian_.bottomRightCorner(action_count, action_count).setIdentity();
  }
  residual_jacobian_.setZero(trajectory.residuals.cols(), width);
  product_.resize(deviation_size_, width);
  Q_.resize(width, width);
  q_.resize(width);
  is_clamped_.resize(action_count);
  bounds_.resize(action_count);
  system_.resize(action_count, action_count);
  rule_.resize(action_count, deviation_size_ + 1);
  policy.feedforward_terms.resize(trajectory.stages.rows(), action_count);
  policy.gains.resize(trajectory.stages.rows(), action_count * deviation_size_);

  value_hessian_.setZero(deviation_size_, deviation_size_);
  value_gradient_.setZero(deviation_size_);
  if (instance.problem().horizon) return;
  const EquilibriumRegulator& regulator = instance.regulator();
  const Vector deviation = trajectory.stages.row(trajectory.length).head(state_size).transpose() -
                           regulator.equilibrium().head(state_size);
  value_hessian_.topLeftCorner(state_size, state_size) = regulator.value_hessian();
  value_gradient_.head(state_size) =
      regulator.value_hessian().lazyProduct(deviation) + regulator.value_gradient();
}

// Sets Q and q at step `t`, from the stage cost and the cost-to-go of the next step.
void IlqrBackwardPass::ExpandActionValue(ProblemInstance& instance, const Trajectory& trajectory,
                                         Index t) {
  const StateLayout& layout = instance.layout();
  const Cost::Workspace& cost =
      instance.LinearizeCost(&trajectory.stages(t, 0), &trajectory.stages(t + 1, 0));
  const Index output_count = layout.signals.output_count;
  const Index state_size = layout.state_size();
  const Index augmented_state_size = layout.augmented_state_size();
  const Index stage_size = trajectory.stages.cols();
  const double* jacobian = &trajectory.jacobians(t, 0);
  for (Index j = 0; j < stage_size; ++j) {
    if (j >= state_size && j < augmented_state_size) continue;  // The disturbances do not deviate.
    const Index column = j < state_size ? j : deviation_size_ + j - augmented_state_size;
    for (Index i = 0; i < output_count; ++i) {
      dynamics_jacobian_(i, column) = jacobian[i * stage_size + j];
    }
    for (Index row = 0; row < residual_jacobian_.rows(); ++row) {
      double sum = cost.stage_jacobian(row, j);
      for (Index i = 0; i < output_count; ++i) {
        sum += cost.next_output_jacobian(row, i) * dynamics_jacobian_(i, column);
      }
      residual_jacobian_(row, column) = sum;
    }
  }
  product_.setZero();
  AddTransposedProduct(value_hessian_, dynamics_jacobian_, product_);
  Q_.setZero();
  AddTransposedProduct(dynamics_jacobian_, product_, Q_);
  AddTransposedProduct(residual_jacobian_, residual_jacobian_, Q_);
  q_.setZero();
  AddTransposedProduct(dynamics_jacobian_, value_gradient_.data(), q_);
  AddTransposedProduct(residual_jacobian_, &trajectory.residuals(t, 0), q_);
}

// Sets `rule_`. The QP at δ = 0 determines which actions are clamped to a bound.
void IlqrBackwardPass::MinimizeActionValue(const ActionLimits& limits,
                                           const double* previous_action, const double* action) {
  const Index action_count = rule_.rows();
  std::ranges::fill(is_clamped_, 0);
  SolveFreeActions();
  bool is_feasible = true;
  for (Index i = 0; i < action_count; ++i) {
    const auto [lower, upper] = GetFeasibleInterval(limits, previous_action, i);
    bounds_[i] = {.index = i, .lower = lower - action[i], .upper = upper - action[i]};
    const double change = rule_(i, deviation_size_);
    is_feasible = is_feasible && change >= bounds_[i].lower && change <= bounds_[i].upper;
  }
  if (is_feasible) return;

  action_change_ = rule_.col(deviation_size_);
  action_hessian_ = Q_.bottomRightCorner(action_count, action_count);
  inverse_hessian_.setIdentity(action_count, action_count);
  DivideRight(inverse_hessian_, action_hessian_);
  if (!qp_solver_.SolveProblem(inverse_hessian_, bounds_, action_change_)) {
    action_change_ = rule_.col(deviation_size_);  // Clamping this still gives a feasible rule.
  }
  for (Index i = 0; i < action_count; ++i) {
    const bool is_at_lower = action_change_[i] <= bounds_[i].lower;
    if (!is_at_lower && action_change_[i] < bounds_[i].upper) continue;
    const auto [lower, upper] = GetFeasibleInterval(limits, previous_action, i);
    const double bound = is_at_lower ? lower : upper;
    is_clamped_[i] = 1;
    rule_.row(i).setZero();
    rule_(i, deviation_size_) = bound - action[i];
    // At a rate limit, the action follows the previous one.
    if (bound > limits.min[i] && bound < limits.max[i]) {
      rule_(i, deviation_size_ - action_count + i) = 1;
    }
  }
  SolveFreeActions();
}

// Given the rows of `rule_` for the clamped actions, solves the stationarity conditions of the free
// ones by Gauss-Jordan elimination. Their block of Q is positive definite, so it needs no pivoting.
void IlqrBackwardPass::SolveFreeActions() {
  const Index action_count = rule_.rows();
  const Index offset = deviation_size_;
  for (Index i = 0; i < action_count; ++i) {
    const bool is_clamped = is_clamped_[i] != 0;
    for (Index j = 0; j < action_count; ++j) {
      system_(i, j) = is_clamped ? static_cast<double>(i == j) : Q_(offset + i, offset + j);
    }
    if (is_clamped) continue;
    for (Index j = 0; j < offset; ++j) rule_(i, j) = -Q_(offset + i, j);
    rule_(i, offset) = -q_[offset + i];
  }
  for (Index pivot = 0; pivot < action_count; ++pivot) {
    for (Index i = 0; i < action_count; ++i) {
      if (i == pivot) continue;
      const double factor = system_(i, pivot) / system_(pivot, pivot);
      SubtractRow(system_, i, factor, pivot);
      SubtractRow(rule_, i, factor, pivot);
    }
  }
  for (Index i = 0; i < action_count; ++i) rule_.row(i) /= system_(i, i);
}

// Substitutes the rule for each action in turn, which leaves the cost-to-go of this step. Returns
// the expected cost reduction.
double IlqrBackwardPass::SubstituteRule() {
  double cost_reduction = 0;
  for (Index a = 0; a < rule_.rows(); ++a) {
    const Index k = deviation_size_ + a;
    const double feedforward = rule_(a, deviation_size_);
    cost_reduction -= feedforward * (q_[k] + feedforward * Q_(k, k) / 2);
    for (Index i = 0; i < q_.size(); ++i) q_[i] += Q_(i, k) * feedforward;
    for (Index j = 0; j < deviation_size_; ++j) {
      q_[j] += rule_(a, j) * q_[k];
      SubtractRow(Q_, j, -rule_(a, j), k);
    }
    for (Index i = 0; i < q_.size(); ++i) {
      for (Index j = 0; j < deviation_size_; ++j) Q_(i, j) += Q_(i, k) * rule_(a, j);
    }
  }
  for (Index i = 0; i < deviation_size_; ++i) {
    value_gradient_[i] = q_[i];
    for (Index j = 0; j < deviation_size_; ++j) value_hessian_(i, j) = (Q_(i, j) + Q_(j, i)) / 2;
  }
  return cost_reduction;
}

}  // namespace fpd::control
