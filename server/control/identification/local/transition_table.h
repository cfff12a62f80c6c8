// Transitions as a regression data set, and its affine least-squares fit.
#pragma once

#include "server/control/math/kd_tree.h"
#include "server/control/math/types.h"

namespace fpd::control {

// One transition per row, oldest first.
struct TransitionTable {
  Index size() const { return stages.rows(); }
  TransitionTable SelectRows(const IndexList& rows) const;

  RowMatrix stages;            // The regressors: stage vectors (see StateLayout).
  RowMatrix increments;        // The responses: the next outputs minus the present ones.
  IndexList sequence_numbers;  // The position of each transition in the order of arrival.
};

// increment ≈ jacobian * stage + constant.
struct AffineModel {
  RowMatrix ComputeResiduals(const TransitionTable& transitions) const;

  Matrix jacobian;
  Vector constant;
};

// Ordinary least squares. A small ridge term sets what the data leave undetermined, such as the
// coefficient of a constant regressor, to zero.
AffineModel FitAffineModel(const TransitionTable& transitions);

}  // namespace fpd::control
