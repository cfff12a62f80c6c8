// Inputs of a planner, and the batch form of a linear problem as a test oracle.
#pragma once

#include "server/control/planning/planner.h"
#include "tests/support/control/linear_fixture.h"

namespace fpd::control {

// Owns what a DecisionContext refers to.
struct PlannerQuery {
  Policy ComputePolicy(Planner& planner) const {
    Policy policy;
    EXPECT_TRUE(planner.ComputePolicy(
        {step, state, disturbances, previous_action, setpoint, preview, bias, limits}, policy));
    return policy;
  }

  Vector state;
  Vector setpoint;
  ActionLimits limits;
  Vector disturbances;
  Vector previous_action;
  RowMatrix preview;
  Vector bias;
  int64_t step = 0;
};

// Returns the H with total cost ½ z'H z for z = (all actions, 1), directly from the definition of
// the cost. The ideal must have an action mean.
inline Matrix BuildBatchHessian(const LinearModel& model, const QuadraticCost& cost,
                                const PlannerQuery& query, Index step_count) {
  const Ideal& ideal = cost.ideal;
  const Index n = model.A.rows();
  const Index m = model.B.cols();
  const Matrix identity = MakeIdentity(step_count * m + 1);
  const Matrix one = identity.bottomRows(1);
  Vector affine_term = model.constant + Multiply(model.E, query.disturbances);
  if (query.bias.size() > 0) affine_term += query.bias;
  Matrix H = Matrix::Zero(identity.rows(), identity.rows());
  Matrix x = Multiply(query.state, one);
  Vector r = query.setpoint;
  for (Index t = 0; t < step_count; ++t) {
    const Matrix a = identity.middleRows(t * m, m);
    const Matrix error = Multiply(model.C, x) - Multiply(r, one);
    if (cost.penalty_gradient.size() > 0) {
      Matrix v(n + m, identity.cols());
      v << x, a;
      const Matrix linear = Multiply(Multiply(v.transpose(), cost.penalty_gradient), one);
      H += ApplyCongruence(v.transpose(), cost.penalty_hessian) + linear + linear.transpose();
    }
    if (t < query.preview.rows()) r = query.preview.row(t);
    x = Multiply(model.A, x) + Multiply(model.B, a) + Multiply(affine_term, one);
    const Matrix state_residual =
        Multiply(model.C, x) - Multiply(r, one) - Multiply(ideal.state.feedback, error);
    const Matrix action_residual =
        a - Multiply(*ideal.action.mean, one) - Multiply(ideal.action.feedback, error);
    H += ApplyCongruence(state_residual.transpose(), ideal.state.precision) +
         ApplyCongruence(action_residual.transpose(), ideal.action.precision);
  }
  return H;
}

}  // namespace fpd::control
