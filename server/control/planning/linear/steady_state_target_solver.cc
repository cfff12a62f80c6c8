#include "server/control/planning/linear/steady_state_target_solver.h"

#include <algorithm>
#include <cmath>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/problem/steady_state_target.h"

namespace fpd::control {
namespace {

// Below this fraction of the steady-state cost, a direction counts as not moving the outputs.
constexpr double kMinOutputCurvature = 1e-13;
// The weight of the action cost relative to the output cost, in the constrained problem.
constexpr double kActionTieBreakWeight = 1e-8;
// A setpoint counts as reached within this fraction of its norm.
constexpr double kRelativeSetpointTolerance = 0.002;
// Three standard errors of a constant term that is fitted to 100 steps, in units of the noise.
constexpr double kConstantTermUncertainty = 0.3;

template <typename Error>
double ComputeWeightedNorm(const Matrix& weight, const Error& error) {
  double sum = 0;
  for (Index j = 0; j < weight.cols(); ++j) sum += error[j] * weight.col(j).dot(error);
  return std::sqrt(std::max(sum, 0.0));
}

// Every steady state is that of the closed loop under a constant input v:
//
//   x = closed_loop_dc_gain (B v + w),    a = v - L x.
//
// Returns the map from (w, r, 1, v) to (action, action mean, output error). v is in units of the
// rule's standard deviation, so the steady-state cost has unit curvature and ranks do not depend on
// the plant's units.
Matrix ParameterizeSteadyStates(const LqrSolution& solution) {
  const LinearModel& model = solution.problem.model;
  const StagePolicy& stage = solution.GetStage(0);
  const Index n = model.A.rows();
  const Index m = model.B.cols();
  const Index p = model.C.rows();
  const Matrix input_scale = FactorCholesky(stage.covariance).value_or(Matrix::Identity(m, m));
  Matrix state = Matrix::Zero(n, n + p + 1 + m);
  state.leftCols(n) = solution.closed_loop_dc_gain;
  AddProduct(state.rightCols(m), solution.closed_loop_dc_gain, Multiply(model.B, input_scale));

  Matrix steady_state = Matrix::Zero(2 * m + p, state.cols());
  auto action = steady_state.topRows(m);
  auto action_mean = steady_state.middleRows(m, m);
  auto error = steady_state.bottomRows(p);
  action.rightCols(m) = input_scale;
  AddProduct(action, stage.gain, state, -1);
  error.middleCols(n, p) = -Matrix::Identity(p, p);
  AddProduct(error, model.C, state);
  action_mean = action;
  AddProduct(action_mean, solution.divergence.action.output, error);
  for (Index i = 0; i < m; ++i) {  // The steady-state action of an integrator is not free.
    auto freedom = action.row(i).tail(m);
    if (freedom.squaredNorm() < 1e-18 * stage.covariance(i, i)) freedom.setZero();
  }
  return steady_state;
}

}  // namespace

SteadyStateTargetSolver::SteadyStateTargetSolver(const LqrSolution& solution)
    : state_size_(solution.problem.model.A.rows()),
      action_count_(solution.problem.model.B.cols()),
      output_count_(solution.problem.model.C.rows()),
      action_weight_(solution.divergence.action.weight) {
  const Index m = action_count_;
  const Index p = output_count_;
  const DivergenceTerm& state_term = solution.divergence.state;
  error_weight_ =
      ApplyCongruence((state_term.next_output + state_term.output).transpose(), state_term.weight);

  const Matrix steady_state = ParameterizeSteadyStates(solution);
  target_gain_ = steady_state.leftCols(state_size_ + p + 1);
  nullspace_basis_ = steady_state.rightCols(m);
  Matrix action_error = target_gain_.middleRows(m, m);
  if (const auto& mean = solution.problem.cost.ideal.action.mean)
    action_error.rightCols(1) -= *mean;
  AddProduct(
      target_gain_, nullspace_basis_,
      SolveSteadyStateTarget(
          {target_gain_.bottomRows(p), nullspace_basis_.bottomRows(p), error_weight_},
          {action_error, nullspace_basis_.middleRows(m, m), action_weight_}, kMinOutputCurvature));
  if (!target_gain_.allFinite()) target_gain_.setZero();  // The loop has no steady state.
  SetReachabilityTolerance(solution);
}

void SteadyStateTargetSolver::SetReachabilityTolerance(const LqrSolution& solution) {
  const auto& [model, cost, horizon] = solution.problem;
  const auto compute_noise_norm = [&](const ConstMatrixRef& gain) {
    return std::sqrt(
        std::abs(error_weight_.cwiseProduct(ApplyCongruence(gain, model.noise)).sum()));
  };
  noise_norm_ = compute_noise_norm(model.C);
  // An ideal with state feedback describes a transient, and may have been fitted to one. Its fixed
  // point need be a steady state only to within one standard deviation.
  if (!cost.ideal.state.feedback.isZero(0)) reachability_tolerance_ = 1;
  if (cost.is_model_uncertain) {
    reachability_tolerance_ +=
        kConstantTermUncertainty *
        compute_noise_norm(target_gain_.bottomLeftCorner(output_count_, state_size_));
  }
}

TargetStatus SteadyStateTargetSolver::SolveTarget(const Vector& exogenous_input, const Vector& bias,
                                                  const ActionLimits& limits, bool is_transient) {
  target_.setZero(target_gain_.rows());
  AddProduct(target_, target_gain_, exogenous_input.head(target_gain_.cols()));
  const auto action = target_.head(action_count_).array();
  const bool is_in_range = (limits.min.array() <= action && action <= limits.max.array()).all();
  const double setpoint_norm =
      ComputeWeightedNorm(error_weight_, exogenous_input.segment(state_size_, output_count_));
  if (is_in_range && setpoint_norm == 0) return TargetStatus::kReachable;

  const double tolerance = kRelativeSetpointTolerance * setpoint_norm + 3 * noise_norm_;
  const double unconstrained_error = ComputeErrorNorm();
  // Noise in the bias can suggest a drift that no action cancels, so the error counts only if it is
  // also present without the bias.
  unbiased_error_ = target_.tail(output_count_);
  AddProduct(unbiased_error_, target_gain_.bottomLeftCorner(output_count_, bias.size()), bias, -1);
  const double confirmed_error =
      std::min(unconstrained_error, ComputeWeightedNorm(error_weight_, unbiased_error_));
  if (!is_in_range &&
      (!ConstrainTarget(limits) || ComputeErrorNorm() > unconstrained_error + tolerance + 1e-9)) {
    return TargetStatus::kBeyondLimits;
  }
  if (!is_transient && setpoint_norm > 0 && confirmed_error > tolerance + reachability_tolerance_) {
    return TargetStatus::kNoSteadyState;
  }
  return TargetStatus::kReachable;
}

Matrix SteadyStateTargetSolver::ComputeActionMeans(const Vector& exogenous_input,
                                                   const Matrix& setpoints) const {
  Matrix inputs = exogenous_input.head(target_gain_.cols()).replicate(1, setpoints.cols());
  inputs.middleRows(state_size_, output_count_) = setpoints;
  return Multiply(target_gain_.middleRows(action_count_, action_count_), inputs);
}

// Moves `target_` to the best steady state within the action range, if there is one.
bool SteadyStateTargetSolver::ConstrainTarget(const ActionLimits& limits) {
  const Index m = action_count_;
  if (inverse_hessian_.size() == 0) {
    const std::optional<Matrix> inverse = InvertPositiveDefinite(
        ApplyCongruence(nullspace_basis_.bottomRows(output_count_).transpose(), error_weight_) +
        kActionTieBreakWeight *
            ApplyCongruence(nullspace_basis_.middleRows(m, m).transpose(), action_weight_));
    if (!inverse) return false;
    inverse_hessian_ = ApplyCongruence(nullspace_basis_, *inverse);
  }
  bounds_.clear();
  for (Index i = 0; i < m; ++i) {
    bounds_.push_back({.index = i, .lower = limits.min[i], .upper = limits.max[i]});
  }
  Vector constrained = target_;
  if (!qp_solver_.SolveProblem(inverse_hessian_, bounds_, constrained)) return false;
  target_ = constrained;
  return true;
}

double SteadyStateTargetSolver::ComputeErrorNorm() const {
  return ComputeWeightedNorm(error_weight_, target_.tail(output_count_));
}

}  // namespace fpd::control
