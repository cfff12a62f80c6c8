// The steady-state target of linear MPC, as a function of the setpoint and the disturbances.
#pragma once

#include <cstdint>
#include <vector>

#include "server/control/math/dual_active_set_solver.h"
#include "server/control/planning/linear/lqr_solution.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control {

enum class TargetStatus : uint8_t {
  kReachable,
  kBeyondLimits,   // The action limits keep the outputs from the setpoint.
  kNoSteadyState,  // No steady state has the weighted outputs at the setpoint.
};

// The target minimizes the setpoint error in the state precision. With the remaining degrees of
// freedom it minimizes the distance of the action from the ideal's mean, or from zero.
class SteadyStateTargetSolver {
 public:
  explicit SteadyStateTargetSolver(const LqrSolution& solution);

  // Finds the target for the (w, r, 1) that `exogenous_input` starts with, within the action range.
  // `bias` is the estimated part of w, or empty. A transient setpoint, such as one on a ramp, need
  // not be a steady state.
  TargetStatus SolveTarget(const Vector& exogenous_input, const Vector& bias,
                           const ActionLimits& limits, bool is_transient);

  // The ideal action mean under which the latest target has no action cost.
  auto action_mean() const { return target_.segment(action_count_, action_count_); }
  // Returns the same for other setpoints, one per column, without limits.
  Matrix ComputeActionMeans(const Vector& exogenous_input, const Matrix& setpoints) const;

 private:
  void SetReachabilityTolerance(const LqrSolution& solution);
  bool ConstrainTarget(const ActionLimits& limits);
  double ComputeErrorNorm() const;

  Index state_size_;
  Index action_count_;
  Index output_count_;
  Matrix error_weight_;  // Of a steady-state output error. Norms below are in this weight.
  Matrix action_weight_;
  double noise_norm_ = 0;  // Of one step's process noise.
  // The apparent setpoint error that an estimated model or ideal can cause.
  double reachability_tolerance_ = 0;

  // A steady state is the vector (action, action mean, output error).
  Vector target_;
  Vector unbiased_error_;
  Matrix target_gain_;      // Maps (w, r, 1) to the unconstrained target.
  Matrix nullspace_basis_;  // Its columns span the differences between steady states.
  Matrix inverse_hessian_;  // Of the cost on that span; empty until a limit is active.
  DualActiveSetSolver qp_solver_;
  std::vector<LinearBound> bounds_;
};

}  // namespace fpd::control
