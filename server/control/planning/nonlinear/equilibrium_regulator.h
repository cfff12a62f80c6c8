// The steady-state target of a nonlinear problem, and the LQR design on the linearization there.
// The design is iLQR's terminal controller, and its value function the terminal cost.
#pragma once

#include <memory>
#include <optional>

#include "server/control/planning/linear/linear_mpc_planner.h"
#include "server/control/planning/planner.h"

namespace fpd::control {

// What the target depends on, besides the problem. See DecisionContext.
struct TargetParameters {
  Vector setpoint;
  Vector disturbances;
  Vector bias;  // Never empty.
  Vector action_min;
  Vector action_max;
  double steady_state_action_weight = 0;

  bool operator==(const TargetParameters&) const = default;
};

class EquilibriumRegulator {
 public:
  // `problem` must outlive the regulator. `initial_guess` is a stage vector, or empty.
  EquilibriumRegulator(const ControlProblem& problem, Vector initial_guess);

  // Finds the equilibrium by damped Newton steps from the previous one. It redesigns only when the
  // equilibrium has moved enough to change the linearization. Returns false if no design exists.
  // All methods below but is_stabilizable() require a success.
  bool SolveTarget(const TargetParameters& parameters);

  // As a stage vector.
  const Vector& equilibrium() const { return equilibrium_; }
  double equilibrium_cost() const { return equilibrium_cost_; }
  // Whether the plant can be held at the equilibrium within the action range.
  bool is_stabilizable() const { return is_stabilizable_; }
  // Whether no steady state within the action range is at the setpoint.
  bool is_unreachable() const { return is_unreachable_; }
  bool is_open_loop_unstable() const { return is_open_loop_unstable_; }

  // Returns the ideal's action mean for `setpoint`, to first order about the target's setpoint.
  Vector ComputeActionMean(const Vector& setpoint);

  // Writes the LQR action at `state`, without limits.
  void ComputeAction(const double* state, double* action) const;
  bool IsActionInRange(const double* state) const;

  // With δ = state - equilibrium, the cost-to-go in excess of equilibrium_cost() per step is
  // ½ δ'value_hessian δ + value_gradient'δ. The gradient is zero if the setpoint is reached.
  const Matrix& value_hessian() const { return value_hessian_; }
  const Vector& value_gradient() const { return value_gradient_; }
  double EvaluateQuadraticValue(const double* state) const;
  double EvaluateLinearValue(const double* state) const;

  // Infinite-horizon MPC on the linearization.
  LinearMpcPlanner& linear_planner() { return linear_planner_; }

 private:
  Vector SelectInitialGuess();
  bool DesignRegulator();
  Vector ComputeEquilibrium(const Vector& setpoint, double steady_state_action_weight);
  bool IsInRange(const Vector& stage) const;
  Vector BlendActionMean(const Vector& setpoint, const Vector& offset_free_equilibrium) const;
  void EvaluateEquilibrium();
  void LinearizeCost(const Vector& stage);
  double ComputeActionEntry(const double* state, Index index) const;
  const Ideal& GetIdeal() const { return linear_planner_.solution().problem.cost.ideal; }

  const Dynamics& dynamics_;
  const Cost& cost_;
  const OperatingRegion& region_;
  const StateLayout& layout_;
  const std::unique_ptr<Dynamics::Workspace> dynamics_workspace_;
  const std::unique_ptr<Cost::Workspace> cost_workspace_;
  const ActionLimits no_limits_;
  ActionLimits range_limits_;
  LinearMpcPlanner linear_planner_;
  Policy linear_policy_;
  std::optional<TargetParameters> parameters_;

  // Of the design.
  Vector linearization_point_;
  double damping_ = 0;
  Matrix gain_;
  Matrix residual_jacobian_;  // Of the cost's residuals with respect to the state, in closed loop.
  Matrix value_hessian_;
  Matrix setpoint_sensitivity_;  // Of `offset_free_equilibrium_`; empty until it is needed.
  bool is_open_loop_unstable_ = false;

  // Of the target.
  Vector equilibrium_;
  Vector offset_free_equilibrium_;  // With steady_state_action_weight = 1.
  Vector action_mean_;
  Vector value_gradient_;
  double equilibrium_cost_ = 0;
  bool is_stabilizable_ = false;
  bool is_unreachable_ = false;
};

}  // namespace fpd::control
