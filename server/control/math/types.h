// The matrix types of the control core.
#pragma once

#include <Eigen/Core>

namespace fpd::control {

using Index = Eigen::Index;
using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Views of contiguous storage. A constant view of any other expression evaluates it to a temporary.
using VectorRef = Eigen::Ref<Vector>;
using ConstVectorRef = Eigen::Ref<const Vector>;
using MatrixRef = Eigen::Ref<Matrix>;
using ConstMatrixRef = Eigen::Ref<const Matrix>;

// Unlike Eigen's operator==, accepts operands of different sizes.
template <typename Dense>
bool AreEqual(const Dense& left, const Dense& right) {
  return left.rows() == right.rows() && left.cols() == right.cols() && left == right;
}

}  // namespace fpd::control
