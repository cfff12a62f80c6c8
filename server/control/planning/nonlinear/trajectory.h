// iLQR's nominal trajectory, and the time-varying affine policy around it.
#pragma once

#include <cmath>

#include "server/control/math/types.h"

namespace fpd::control {

// Each matrix has one row per step, and may have unused rows after `length`.
struct Trajectory {
  Index length = 0;
  double cost = INFINITY;  // Includes the terminal cost.
  bool has_reached_terminal_set = false;
  RowMatrix stages;     // Stage vectors. Row `length` holds the terminal state and disturbances.
  RowMatrix jacobians;  // Of the next outputs with respect to the stage vector, row-major.
  RowMatrix residuals;  // Of the stage cost.
};

// At step t:  action = nominal action + feedforward_terms[t] + gains[t] δ.  Here δ is the deviation
// of the state from the nominal one, followed under a rate limit by that of the previous action.
struct TrajectoryPolicy {
  Trajectory trajectory;
  RowMatrix feedforward_terms;
  RowMatrix gains;  // Each row is a row-major matrix.

  // Of the first step: the Hessian of the action-value function with respect to the action, and the
  // cost-to-go  ½ δ'next_value_hessian δ + next_value_gradient'δ  from the next step.
  Matrix action_hessian;
  Matrix next_value_hessian;
  Vector next_value_gradient;
};

}  // namespace fpd::control
