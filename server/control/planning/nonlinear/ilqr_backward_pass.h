// The backward pass of control-limited iLQR (Tassa, Mansard and Todorov, 2014): a Riccati recursion
// along a trajectory, with a box-constrained QP at each step and Gauss-Newton Hessians.
#pragma once

#include <vector>

#include "server/control/math/dual_active_set_solver.h"
#include "server/control/planning/nonlinear/problem_instance.h"
#include "server/control/planning/nonlinear/trajectory.h"

namespace fpd::control {

// Returns the action before step `t` of `trajectory`, or null if there is none.
inline const double* GetPreviousAction(const Trajectory& trajectory, Index t, Index action_count,
                                       const Vector& initial_previous_action) {
  if (t > 0) return &trajectory.stages(t - 1, trajectory.stages.cols() - action_count);
  return initial_previous_action.size() > 0 ? initial_previous_action.data() : nullptr;
}

// An object keeps only storage between calls.
class IlqrBackwardPass {
 public:
  // Sets the policy around policy.trajectory, and returns the cost reduction that its feedforward
  // terms are expected to give. For an infinite horizon the terminal cost is the regulator's value
  // function; otherwise it is zero. `previous_action` is empty before the first action.
  double ComputePolicy(ProblemInstance& instance, const Vector& previous_action,
                       bool is_rate_limited, TrajectoryPolicy& policy);

 private:
  void Initialize(const ProblemInstance& instance, bool is_rate_limited, TrajectoryPolicy& policy);
  void ExpandActionValue(ProblemInstance& instance, const Trajectory& trajectory, Index t);
  void MinimizeActionValue(const ActionLimits& limits, const double* previous_action,
                           const double* action);
  void SolveFreeActions();
  double SubstituteRule();

  // The cost-to-go  ½ δ'value_hessian δ + value_gradient'δ,  with δ as in TrajectoryPolicy.
  Index deviation_size_ = 0;
  RowMatrix value_hessian_;
  Vector value_gradient_;

  // Functions of v = (δ, change in the action): the next δ, the cost's residuals, and the
  // action-value function  ½ v'Q v + q'v.
  RowMatrix dynamics_jacobian_;
  RowMatrix residual_jacobian_;
  RowMatrix Q_;
  Vector q_;

  RowMatrix rule_;                // The gain, with the feedforward term as its last column.
  std::vector<char> is_clamped_;  // Per action: whether it is at a bound.

  // Temporary storage.
  RowMatrix product_;
  RowMatrix system_;
  Matrix action_hessian_;
  Matrix inverse_hessian_;
  Vector action_change_;
  std::vector<LinearBound> bounds_;
  DualActiveSetSolver qp_solver_;
};

}  // namespace fpd::control
