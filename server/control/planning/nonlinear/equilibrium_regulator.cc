#include "server/control/planning/nonlinear/equilibrium_regulator.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

constexpr int kMaxNewtonIterations = 12;
// These three are standardized distances.
constexpr double kNewtonTolerance = 0.005;
constexpr double kMaxNewtonStep = 0.5;
constexpr double kMaxSetpointError = 0.1;
// A design that needs more damping than this does not stabilize the undamped model.
constexpr double kMaxStabilizingDamping = 0.01;

}  // namespace

EquilibriumRegulator::EquilibriumRegulator(const ControlProblem& problem, Vector initial_guess)
    : dynamics_(*problem.dynamics),
      cost_(*problem.cost),
      region_(*problem.region),
      layout_(dynamics_.GetStateLayout()),
      dynamics_workspace_(dynamics_.CreateWorkspace()),
      cost_workspace_(cost_.CreateWorkspace()),
      no_limits_(CreateUnboundedLimits(layout_.signals.action_count)),
      range_limits_(no_limits_),
      linearization_point_(std::move(initial_guess)) {}

bool EquilibriumRegulator::SolveTarget(const TargetParameters& parameters) {
  if (parameters_ == parameters) return linear_planner_.has_problem();
  const auto [output_count, action_count, disturbance_count] = layout_.signals;
  const bool is_nonlinear = !dynamics_.IsLinear();
  const bool has_setpoint_jumped =
      parameters_ && is_nonlinear &&
      region_.ComputeDistance(parameters.setpoint.data(), parameters_->setpoint.data(),
                              output_count) > kMaxNewtonStep;
  parameters_ = parameters;
  range_limits_.min = parameters.action_min;
  range_limits_.max = parameters.action_max;
  if (has_setpoint_jumped || linearization_point_.size() == 0) {
    linearization_point_ = SelectInitialGuess();
  }
  if (has_setpoint_jumped || !linear_planner_.has_problem()) {
    if (!DesignRegulator() && !linear_planner_.has_problem()) return false;
  }

  equilibrium_ = ComputeEquilibrium(parameters.setpoint, parameters.steady_state_action_weight);
  for (int i = 0; i < kMaxNewtonIterations && is_nonlinear && equilibrium_.allFinite(); ++i) {
    Vector next = equilibrium_;  // The linearization is valid only within the operating region.
    next.tail(action_count) =
        next.tail(action_count).cwiseMax(parameters.action_min).cwiseMin(parameters.action_max);
    next = next.cwiseMax(region_.min).cwiseMin(region_.max);
    const double distance =
        region_.ComputeDistance(next.data(), linearization_point_.data(), next.size());
    if (distance < kNewtonTolerance) break;
    const double step_size = std::min(i < 4 ? 1 : 0.5, kMaxNewtonStep / distance);
    linearization_point_ += step_size * (next - linearization_point_);
    if (!DesignRegulator()) break;
    equilibrium_ = ComputeEquilibrium(parameters.setpoint, parameters.steady_state_action_weight);
  }
  if (!equilibrium_.allFinite()) equilibrium_ = linearization_point_;
  EvaluateEquilibrium();
  return true;
}

// Returns the sample of the operating region that is nearest to being an equilibrium at the
// setpoint and the disturbances.
Vector EquilibriumRegulator::SelectInitialGuess() {
  const auto [output_count, action_count, disturbance_count] = layout_.signals;
  const Index disturbance_index = layout_.GetDisturbanceIndex(0);
  const Vector increment_scale = Standardizer::FitMoments(region_.sample_increments).inverse_scale;
  LinearizeCost(region_.standardizer.center);
  Vector setpoint_errors(region_.sample_stages.rows());
  Vector equilibrium_errors(setpoint_errors.size());
  Vector output_error;
  for (Index i = 0; i < setpoint_errors.size(); ++i) {
    const auto stage = region_.sample_stages.row(i).transpose();
    const auto increment = region_.sample_increments.row(i).transpose();
    output_error = stage.head(output_count) - parameters_->setpoint;
    setpoint_errors[i] =
        cost_workspace_->next_output_jacobian.lazyProduct(output_error).squaredNorm();
    equilibrium_errors[i] =
        increment.cwiseProduct(increment_scale).squaredNorm() / output_count +
        (stage.segment(disturbance_index, disturbance_count) - parameters_->disturbances)
            .cwiseProduct(
                region_.standardizer.inverse_scale.segment(disturbance_index, disturbance_count))
            .squaredNorm();
  }
  Index best = 0;
  (10 / (setpoint_errors.mean() + 1e-300) * setpoint_errors + equilibrium_errors).minCoeff(&best);
  return region_.sample_stages.row(best);
}

// An uncontrollable or unobservable mode on or outside the unit circle makes the Riccati equation
// unsolvable. The model is then damped about the linearization point, which discounts the future.
bool EquilibriumRegulator::DesignRegulator() {
  LqrProblem problem{.cost = cost_.ApproximateCost(parameters_->disturbances)};
  LinearModel& model = problem.model;
  dynamics_.LinearizeDynamics(linearization_point_, *dynamics_workspace_, model);
  const Index state_size = model.A.rows();
  const Matrix A = model.A;
  const Vector constant = model.constant;
  for (const double damping : {0.0, 1e-4, 1e-3, 1e-2, 0.1, 0.5, 1.0}) {
    model.A = (1 - damping) * A;
    model.constant = constant + damping * A * linearization_point_.head(state_size);
    if (!linear_planner_.SetLqrProblem(problem).ok()) continue;
    damping_ = damping;
    is_open_loop_unstable_ = !IsStable(0.998 * A);
    gain_ = linear_planner_.gain();
    const Matrix& closed_loop = linear_planner_.solution().closed_loop;
    LinearizeCost(linearization_point_);
    const RowMatrix& stage_jacobian = cost_workspace_->stage_jacobian;
    residual_jacobian_ =
        stage_jacobian.leftCols(state_size) - stage_jacobian.rightCols(gain_.rows()) * gain_ +
        cost_workspace_->next_output_jacobian * closed_loop.topRows(model.C.rows());
    const Matrix stage_hessian = residual_jacobian_.transpose() * residual_jacobian_;
    value_hessian_ = SolveLyapunov(closed_loop.transpose(), stage_hessian).value_or(stage_hessian);
    setpoint_sensitivity_.resize(0, 0);
    return true;
  }
  return false;
}

// Returns the fixed point of the linearized closed loop. If that is out of range, the constrained
// target calculation may reallocate the effort among several actions.
Vector EquilibriumRegulator::ComputeEquilibrium(const Vector& setpoint,
                                                double steady_state_action_weight) {
  const Vector state = linearization_point_.head(layout_.state_size());
  Vector stage(layout_.stage_size());
  for (const ActionLimits* limits : {&no_limits_, &std::as_const(range_limits_)}) {
    linear_planner_.ComputePolicy({.step = 0,
                                   .state = state,
                                   .disturbances = parameters_->disturbances,
                                   .previous_action = {},
                                   .setpoint = setpoint,
                                   .preview = {},
                                   .bias = parameters_->bias,
                                   .limits = *limits,
                                   .steady_state_action_weight = steady_state_action_weight},
                                  linear_policy_);
    const Vector steady_state = linear_planner_.ComputeEquilibriumState();
    const DecisionRule& rule = linear_policy_.rule;
    stage << steady_state, parameters_->disturbances,
        rule.offset - rule.gain.lazyProduct(steady_state);
    if (layout_.signals.action_count == 1 || IsInRange(stage)) break;
  }
  return stage;
}

// To within a hundredth of each action's standard deviation.
bool EquilibriumRegulator::IsInRange(const Vector& stage) const {
  const auto action = stage.tail(layout_.signals.action_count);
  const auto violation =
      (parameters_->action_min - action).cwiseMax(action - parameters_->action_max);
  return violation.cwiseProduct(region_.standardizer.inverse_scale.tail(action.size())).maxCoeff() <
         0.01;
}

Vector EquilibriumRegulator::BlendActionMean(const Vector& setpoint,
                                             const Vector& offset_free_equilibrium) const {
  const GaussianIdeal& ideal = GetIdeal().action;
  Vector steady_state_mean =
      offset_free_equilibrium.tail(layout_.signals.action_count) -
      ideal.feedback.lazyProduct(offset_free_equilibrium.head(setpoint.size()) - setpoint);
  if (!ideal.mean) return steady_state_mean;
  const double weight = parameters_->steady_state_action_weight;
  return weight * steady_state_mean + (1 - weight) * *ideal.mean;
}

// Sets the members that derive from `equilibrium_`.
void EquilibriumRegulator::EvaluateEquilibrium() {
  const Vector& setpoint = parameters_->setpoint;
  const Index output_count = setpoint.size();
  const bool has_offset = GetIdeal().action.mean && parameters_->steady_state_action_weight < 1;
  offset_free_equilibrium_ = has_offset ? ComputeEquilibrium(setpoint, 1) : equilibrium_;
  action_mean_ = BlendActionMean(setpoint, offset_free_equilibrium_);

  Vector reference(cost_workspace_->residuals.size());
  cost_.ComputeReference(setpoint, setpoint, action_mean_, *cost_workspace_, reference);
  equilibrium_cost_ = cost_.EvaluateCost(equilibrium_, equilibrium_.head(output_count), reference,
                                         *cost_workspace_);
  value_gradient_ = linear_planner_.solution().closed_loop_dc_gain.transpose() *
                    (residual_jacobian_.transpose() * cost_workspace_->residuals);

  const bool is_stabilizing = damping_ <= kMaxStabilizingDamping;
  is_stabilizable_ = is_stabilizing && IsInRange(equilibrium_);
  const RowMatrix& weight = cost_workspace_->next_output_jacobian;
  const double error =
      weight.lazyProduct(offset_free_equilibrium_.head(output_count) - setpoint).norm();
  const double error_scale =
      (weight * region_.standardizer.inverse_scale.head(output_count).cwiseInverse().asDiagonal())
          .norm();
  // An ideal with state feedback describes a transient, whose mean need not be an equilibrium.
  is_unreachable_ =
      !is_stabilizing || !IsInRange(offset_free_equilibrium_) ||
      (GetIdeal().state.feedback.isZero(0) && error > kMaxSetpointError * error_scale);
}

void EquilibriumRegulator::LinearizeCost(const Vector& stage) {
  cost_.LinearizeResiduals(stage, stage.head(layout_.signals.output_count), *cost_workspace_);
}

Vector EquilibriumRegulator::ComputeActionMean(const Vector& setpoint) {
  const Vector& target_setpoint = parameters_->setpoint;
  if (setpoint == target_setpoint) return action_mean_;
  if (setpoint_sensitivity_.size() == 0) {  // By forward differences.
    setpoint_sensitivity_.resize(equilibrium_.size(), setpoint.size());
    for (Index j = 0; j < setpoint.size(); ++j) {
      const double step = 0.01 / region_.standardizer.inverse_scale[j];
      const Vector perturbed = target_setpoint + step * Vector::Unit(setpoint.size(), j);
      setpoint_sensitivity_.col(j) =
          (ComputeEquilibrium(perturbed, 1) - offset_free_equilibrium_) / step;
    }
  }
  return BlendActionMean(setpoint, offset_free_equilibrium_ + setpoint_sensitivity_.lazyProduct(
                                                                  setpoint - target_setpoint));
}

double EquilibriumRegulator::ComputeActionEntry(const double* state, Index index) const {
  double action = equilibrium_[equilibrium_.size() - gain_.rows() + index];
  for (Index j = 0; j < gain_.cols(); ++j) action -= gain_(index, j) * (state[j] - equilibrium_[j]);
  return action;
}

void EquilibriumRegulator::ComputeAction(const double* state, double* action) const {
  for (Index i = 0; i < gain_.rows(); ++i) action[i] = ComputeActionEntry(state, i);
}

bool EquilibriumRegulator::IsActionInRange(const double* state) const {
  for (Index i = 0; i < gain_.rows(); ++i) {
    const double action = ComputeActionEntry(state, i);
    if (std::isnan(action) || action < range_limits_.min[i] || action > range_limits_.max[i]) {
      return false;
    }
  }
  return true;
}

double EquilibriumRegulator::EvaluateQuadraticValue(const double* state) const {
  double sum = 0;
  for (Index j = 0; j < value_hessian_.cols(); ++j) {
    double product = 0;
    for (Index i = 0; i < value_hessian_.rows(); ++i) {
      product += value_hessian_(i, j) * (state[i] - equilibrium_[i]);
    }
    sum += product * (state[j] - equilibrium_[j]);
  }
  return sum / 2;
}

double EquilibriumRegulator::EvaluateLinearValue(const double* state) const {
  double sum = 0;
  for (Index j = 0; j < value_gradient_.size(); ++j) {
    sum += value_gradient_[j] * (state[j] - equilibrium_[j]);
  }
  return sum;
}

}  // namespace fpd::control
