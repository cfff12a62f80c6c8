// The choice of one steady state from an affine family of them: MPC's target calculation.
#pragma once

#include "server/control/math/types.h"

namespace fpd::control {

// The cost  ½ e'weight e  of the residual  e = offset + basis v,  where v parameterizes the steady
// states. Each column of `offset` is a separate problem.
struct TargetObjective {
  ConstMatrixRef offset;
  ConstMatrixRef basis;
  ConstMatrixRef weight;
};

// Lexicographic least squares. Returns, one column per problem, the v that minimizes `outputs` (the
// setpoint error), and among those `actions` (the control effort), and among those |v|. A direction
// of v in which the curvature of `outputs` is at most `min_curvature` counts as having no effect.
Matrix SolveSteadyStateTarget(const TargetObjective& outputs, const TargetObjective& actions,
                              double min_curvature);

}  // namespace fpd::control
