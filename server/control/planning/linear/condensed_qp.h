// The condensed form of linear MPC's quadratic program, in which the states are eliminated.
//
// Relative to the unconstrained LQR policy, a sequence of actions costs exactly
//
//   Σ ½ |a_t - (offset_t - gain_t x_t)|²   in the metric covariance_t⁻¹
//
// more. The QP minimizes that sum over a control horizon, after which the LQR policy applies.
#pragma once

#include <vector>

#include "server/control/math/types.h"
#include "server/control/planning/linear/lqr_solution.h"

namespace fpd::control {

// The matrices of one control horizon, which depend neither on the state nor on the limits.
//
// The decision variables are the actions at the knots, interpolated linearly in between (move
// blocking). A short horizon has a knot at every step; in a long one the spacing grows. Gradients
// are in a preconditioned basis, which `solution_gain` maps back to the decision variables.
struct CondensedQp {
  Index step_count() const { return knots.back() + 1; }
  // False if the QP is too large or too ill-conditioned to solve.
  bool is_valid() const { return inverse_hessian.size() > 0; }

  std::vector<Index> knots;
  Matrix inverse_hessian;
  Matrix solution_gain;  // Maps the gradient at zero actions to the unconstrained solution.

  // These map to that gradient: the deviation from the LQR action at each step, a deviation that is
  // the same at all steps, and (state, affine term) through the free response.
  Matrix deviation_gradient;
  Matrix constant_deviation_gradient;
  Matrix free_response_gradient;

  // These map to the state at the end of the horizon: the decision variables, and (state, affine
  // term).
  Matrix forced_terminal_state;
  Matrix free_terminal_state;
};

// Horizons have at least this many steps, and at most this many actions in all.
inline constexpr Index kMinControlHorizon = 8;
inline constexpr Index kMaxPlannedActionCount = 8192;

CondensedQp BuildCondensedQp(const LqrSolution& solution, Index step_count);

}  // namespace fpd::control
