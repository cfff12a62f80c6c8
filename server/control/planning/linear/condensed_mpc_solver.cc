#include "server/control/planning/linear/condensed_mpc_solver.h"

#include <algorithm>
#include <cmath>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

constexpr int kHorizonLevelCount = 10;  // Up to 4,096 steps.
constexpr Index kMaxResponseSteps = 512;

// The optimal plan for an unstable plant follows the boundary of the controllable set, where any
// disturbance makes recovery impossible. So later steps back off by up to this fraction of a limit.
constexpr double kMaxConstraintBackoff = 0.04;

// Returns the stacked matrices -L (A - B L)^t, until the closed-loop transient has decayed.
Matrix ComputeActionResponse(const LqrSolution& solution) {
  Matrix response = -solution.GetStage(0).gain;
  const Index m = response.rows();
  Matrix power = solution.closed_loop;
  while (response.rows() < std::min(kMaxResponseSteps * m, kMaxPlannedActionCount)) {
    const Matrix second_half = Multiply(response, power);
    response.conservativeResize(2 * second_half.rows(), Eigen::NoChange);
    response.bottomRows(second_half.rows()) = second_half;
    power = Multiply(power, power);
    if (power.squaredNorm() < 0.01) break;
  }
  return response;
}

// A violation of this size, later in a plan, has a negligible effect on its first action.
double ComputeViolationTolerance(const ActionLimits& limits, Index i) {
  const double width = std::min(limits.max[i] - limits.min[i], limits.max_change[i]);
  if (std::isfinite(width)) return 1e-3 * width;
  return 1e-9 * (1 + std::min(std::abs(limits.min[i]), std::abs(limits.max[i])));
}

auto GetOffset(const MpcInput& input, Index step) {
  return input.offsets.col(std::min(step, input.offsets.cols() - 1));
}

}  // namespace

void CondensedMpcSolver::ConstrainAction(const MpcInput& input, Vector& action) {
  const Index m = action.size();
  state_ = input.state;
  initial_condition_.resize(2 * state_.size());
  initial_condition_ << state_, input.affine_term;
  previous_action_ = input.previous_action;
  Index required_horizon = FindRequiredHorizon(input, 0);
  int solved_level = -1;
  int failed_level = kHorizonLevelCount;
  while (required_horizon > 0 && solved_level + 1 < failed_level) {
    int level = solved_level + 1;
    while (level + 1 < failed_level && (kMinControlHorizon << level) < required_horizon) ++level;
    const CondensedQp& qp = GetCondensedQp(input.solution, level);
    if (!qp.is_valid() || !SolveQp(input, qp)) {
      failed_level = level;
      continue;
    }
    solved_level = level;
    action = plan_.head(m);
    previous_action_ = plan_.tail(m);
    required_horizon = FindRequiredHorizon(input, qp.step_count());
  }
}

const CondensedQp& CondensedMpcSolver::GetCondensedQp(const LqrSolution& solution, int level) {
  if (qps_.empty()) {
    qps_.resize(kHorizonLevelCount);
    const Matrix& A = solution.problem.model.A;
    open_loop_growth_ = IsStable(0.9999 * A) ? 1 : ComputeSpectralRadius(A);
  }
  if (!qps_[level]) {
    const Index horizon = kMinControlHorizon << level;
    qps_[level] = BuildCondensedQp(
        solution, solution.is_stationary() ? horizon : std::min(horizon, solution.stage_count()));
  }
  return *qps_[level];
}

// Leaves the solution in `plan_`, and its terminal state in `state_`.
bool CondensedMpcSolver::SolveQp(const MpcInput& input, const CondensedQp& qp) {
  const Index m = input.offsets.rows();
  const Index varying_count = std::min(input.offsets.cols(), qp.step_count()) - 1;
  const auto last_offset = input.offsets.col(varying_count);
  gradient_.setZero(qp.deviation_gradient.rows());
  AddProduct(gradient_, qp.free_response_gradient, initial_condition_);
  AddProduct(gradient_, qp.constant_deviation_gradient, last_offset, -1);
  action_sequence_.resize(varying_count * m);
  Eigen::Map<Matrix>(action_sequence_.data(), m, varying_count) =
      input.offsets.leftCols(varying_count).colwise() - last_offset;
  AddProduct(gradient_, qp.deviation_gradient.leftCols(varying_count * m),
             Eigen::Map<const Vector>(action_sequence_.data(), varying_count * m), -1);
  plan_.setZero(gradient_.size());
  AddProduct(plan_, qp.solution_gain, gradient_);

  BuildBounds(input, qp);
  if (!qp_solver_.SolveProblem(qp.inverse_hessian, bounds_, plan_)) return false;
  state_.setZero();
  AddProduct(state_, qp.free_terminal_state, initial_condition_);
  AddProduct(state_, qp.forced_terminal_state, plan_);
  return true;
}

void CondensedMpcSolver::BuildBounds(const MpcInput& input, const CondensedQp& qp) {
  const Index m = input.offsets.rows();
  bounds_.clear();
  for (Index i = 0; i < m; ++i) {
    const auto [lower, upper] =
        GetFeasibleInterval(input.limits.GetStageLimits(0), input.previous_action, i);
    bounds_.push_back({.index = i, .lower = lower, .upper = upper});
  }
  for (Index k = 1; k < std::ssize(qp.knots); ++k) {
    const Index step = qp.knots[k];
    const ActionLimits& limits = input.limits.GetStageLimits(step);
    const double backoff = open_loop_growth_ > 1
                               ? kMaxConstraintBackoff * (1 - std::pow(open_loop_growth_, -step))
                               : 0;
    const double spacing = step - qp.knots[k - 1];
    for (Index i = 0; i < m; ++i) {
      const Index index = k * m + i;
      const double range = limits.max[i] - limits.min[i];
      const double max_change = (1 - backoff) * spacing * limits.max_change[i];
      // The margin must be reachable under the rate limit, from an action that starts at a limit.
      const double margin =
          std::isfinite(range) ? std::min(backoff * range, step * limits.max_change[i]) / 2 : 0;
      bounds_.push_back(
          {.index = index, .lower = limits.min[i] + margin, .upper = limits.max[i] - margin});
      if (std::isfinite(max_change)) bounds_.push_back({index, index - m, -max_change, max_change});
    }
  }
}

// Returns the horizon that covers every violation by the LQR policy, if it takes over at
// `first_step` in `state_`, after `previous_action_`. Returns 0 if there is no violation.
Index CondensedMpcSolver::FindRequiredHorizon(const MpcInput& input, Index first_step) {
  Index end = SimulateLqrPolicy(input, first_step);
  // Scans backward: first all the steps with constant limits, and then one step at a time.
  Index begin = std::clamp<Index>(input.limits.first_constant_step() - first_step, 0, end);
  for (; begin >= 0; end = begin--) {
    const Index last =
        FindLastViolation(input.limits.GetStageLimits(first_step + begin), begin, end);
    if (last >= begin) return first_step + last + 1;
  }
  return 0;
}

// Returns the last step in [begin, end) of `action_sequence_` that violates `limits`, or begin - 1.
Index CondensedMpcSolver::FindLastViolation(const ActionLimits& limits, Index begin,
                                            Index end) const {
  const Index m = limits.min.size();
  Index last = begin - 1;
  for (Index i = 0; i < m; ++i) {
    const double tolerance = ComputeViolationTolerance(limits, i);
    const double lower = limits.min[i] - tolerance;
    const double upper = limits.max[i] + tolerance;
    const double max_change = limits.max_change[i] + tolerance;
    for (Index t = end - 1; t > last; --t) {
      const double action = action_sequence_[t * m + i];
      const double previous = t > 0                         ? action_sequence_[(t - 1) * m + i]
                              : previous_action_.size() > 0 ? previous_action_[i]
                                                            : action;
      if (action < lower || action > upper || std::abs(action - previous) > max_change) last = t;
    }
  }
  return last;
}

// Writes the LQR policy's actions from `first_step` on to `action_sequence_`, and returns their
// number of steps. Overwrites `state_`.
Index CondensedMpcSolver::SimulateLqrPolicy(const MpcInput& input, Index first_step) {
  const LqrSolution& solution = input.solution;
  const LinearModel& model = solution.problem.model;
  const Index m = input.offsets.rows();
  if (solution.is_stationary() && action_response_.size() == 0) {
    action_response_ = ComputeActionResponse(solution);
  }
  const Index varying_count = input.offsets.cols() - (solution.is_stationary() ? 1 : 0);
  // Steps with their own offsets or limits are simulated one at a time.
  const Index explicit_end = solution.is_stationary()
                                 ? std::max(varying_count, input.limits.first_constant_step())
                                 : varying_count;
  const Index explicit_count = std::max<Index>(explicit_end - first_step, 0);
  const Index step_count = explicit_count + action_response_.rows() / m;
  action_sequence_.resize(step_count * m);
  Eigen::Map<Matrix> actions(action_sequence_.data(), m, step_count);
  for (Index t = 0; t < explicit_count; ++t) {
    actions.col(t) = GetOffset(input, first_step + t);
    AddProduct(actions.col(t), solution.GetStage(first_step + t).gain, state_, -1);
    next_state_ = input.affine_term;
    AddProduct(next_state_, model.A, state_);
    AddProduct(next_state_, model.B, actions.col(t));
    state_.swap(next_state_);
  }
  if (!solution.is_stationary()) return step_count;

  // Once the offset is constant, one product gives all later actions.
  const Matrix& gain = solution.GetStage(0).gain;
  equilibrium_action_ = GetOffset(input, varying_count);
  AddProduct(equilibrium_action_, gain, state_, -1);
  next_state_ = input.affine_term;
  AddProduct(next_state_, model.B, GetOffset(input, varying_count));
  AddProduct(state_, solution.closed_loop_dc_gain, next_state_,
             -1);  // Now relative to equilibrium.
  AddProduct(equilibrium_action_, gain, state_);
  for (Index i = 0; i < m; ++i) {
    actions.row(i).tail(step_count - explicit_count).setConstant(equilibrium_action_[i]);
  }
  AddProduct(Eigen::Map<Vector>(&actions(0, explicit_count), action_response_.rows()),
             action_response_, state_);
  return step_count;
}

}  // namespace fpd::control
