#include "server/control/identification/local/transition_table.h"

#include <cstdint>

#include "server/control/math/linear_algebra.h"
#include "server/control/math/standardizer.h"

namespace fpd::control {

TransitionTable TransitionTable::SelectRows(const IndexList& rows) const {
  TransitionTable selected{stages(rows, Eigen::all), increments(rows, Eigen::all), {}};
  selected.sequence_numbers.reserve(rows.size());
  for (const uint32_t row : rows) selected.sequence_numbers.push_back(sequence_numbers[row]);
  return selected;
}

RowMatrix AffineModel::ComputeResiduals(const TransitionTable& transitions) const {
  return (transitions.increments - transitions.stages.lazyProduct(jacobian.transpose())).rowwise() -
         constant.transpose();
}

AffineModel FitAffineModel(const TransitionTable& transitions) {
  const RowMatrix& stages = transitions.stages;
  const RowMatrix& increments = transitions.increments;
  const Vector weights = Vector::Constant(stages.rows(), 1 / static_cast<double>(stages.rows()));
  const Vector stage_mean = stages.transpose() * weights;
  const Vector increment_mean = increments.transpose() * weights;
  const Vector inverse_scale = Standardizer::FitMoments(stages).inverse_scale;
  const Matrix X = weights.cwiseSqrt().asDiagonal() * (stages.rowwise() - stage_mean.transpose()) *
                   inverse_scale.asDiagonal();
  const Matrix Y =
      weights.cwiseSqrt().asDiagonal() * (increments.rowwise() - increment_mean.transpose());
  Matrix gram = X.transpose() * X;
  gram.diagonal().array() += 1e-12;
  const Matrix coefficients =
      SolvePositiveDefinite(gram, X.transpose() * Y).value_or(Matrix::Zero(X.cols(), Y.cols()));
  AffineModel model{coefficients.transpose() * inverse_scale.asDiagonal(), increment_mean};
  model.constant -= model.jacobian * stage_mean;
  return model;
}

}  // namespace fpd::control
