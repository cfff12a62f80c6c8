#include "server/control/problem/tracking_cost.h"

#include "server/control/math/dense.h"
#include "server/control/problem/divergence.h"

namespace fpd::control {

// The residuals are those of the whitened divergence, followed by the regularizer's.
std::unique_ptr<Cost::Workspace> TrackingCost::CreateWorkspace() const {
  const DivergenceTerm divergence = Divergence(ideal_).WhitenTerms();
  const Index divergence_rows = divergence.output.rows();
  const Index regularizer_rows = regularizer_.jacobian.rows();
  const Index rows = divergence_rows + regularizer_rows;
  const auto [output_count, action_count, disturbance_count] = layout_.signals;

  auto workspace = std::make_unique<Workspace>();
  workspace->residuals.setZero(rows);
  RowMatrix& stage_jacobian = workspace->stage_jacobian;
  stage_jacobian.setZero(rows, layout_.stage_size());
  stage_jacobian.topLeftCorner(divergence_rows, output_count) = divergence.output;
  stage_jacobian.topRightCorner(divergence_rows, action_count) = divergence.action;
  if (regularizer_rows > 0) stage_jacobian.bottomRows(regularizer_rows) = regularizer_.jacobian;
  workspace->next_output_jacobian.setZero(rows, output_count);
  workspace->next_output_jacobian.topRows(divergence_rows) = divergence.next_output;
  return workspace;
}

void TrackingCost::ComputeReference(const Vector& setpoint, const Vector& next_setpoint,
                                    const Vector& action_mean, const Workspace& workspace,
                                    VectorRef reference) const {
  const Index rows = reference.size() - regularizer_.target.size();
  const RowMatrix& jacobian = workspace.stage_jacobian;
  reference.head(rows) =
      jacobian.topLeftCorner(rows, setpoint.size()).lazyProduct(setpoint) +
      jacobian.topRightCorner(rows, action_mean.size()).lazyProduct(action_mean) +
      workspace.next_output_jacobian.topRows(rows).lazyProduct(next_setpoint);
  reference.tail(regularizer_.target.size()) = regularizer_.target;
}

double TrackingCost::EvaluateCost(const ConstVectorRef& stage, const ConstVectorRef& next_outputs,
                                  const ConstVectorRef& reference, Workspace& workspace) const {
  double sum = 0;
  for (Index i = 0; i < reference.size(); ++i) {
    double residual = -reference[i];
    for (Index j = 0; j < stage.size(); ++j) residual += workspace.stage_jacobian(i, j) * stage[j];
    for (Index j = 0; j < next_outputs.size(); ++j) {
      residual += workspace.next_output_jacobian(i, j) * next_outputs[j];
    }
    workspace.residuals[i] = residual;
    sum += residual * residual;
  }
  return sum / 2;
}

QuadraticCost TrackingCost::ApproximateCost(const ConstVectorRef& disturbances) const {
  QuadraticCost cost{.ideal = ideal_};
  const Matrix& jacobian = regularizer_.jacobian;
  if (jacobian.rows() == 0) return cost;
  const Index state_size = layout_.state_size();
  const Index action_count = layout_.signals.action_count;
  Matrix free_columns(jacobian.rows(), state_size + action_count);
  free_columns << jacobian.leftCols(state_size), jacobian.rightCols(action_count);
  Vector offset = -regularizer_.target;
  AddProduct(offset, jacobian.middleCols(state_size, disturbances.size()), disturbances);
  cost.is_model_uncertain = true;
  const Matrix transposed = free_columns.transpose();
  cost.penalty_hessian = Multiply(transposed, free_columns);
  cost.penalty_gradient.setZero(transposed.rows());
  AddProduct(cost.penalty_gradient, transposed, offset);
  return cost;
}

}  // namespace fpd::control
