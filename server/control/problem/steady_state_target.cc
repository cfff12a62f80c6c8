#include "server/control/problem/steady_state_target.h"

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {

// The null-space method: the range of the first Hessian is fixed by `outputs`, and its null space
// is left to `actions`.
Matrix SolveSteadyStateTarget(const TargetObjective& outputs, const TargetObjective& actions,
                              double min_curvature) {
  const Index size = outputs.basis.cols();
  const Spectrum spectrum =
      DecomposeSymmetric(ApplyCongruence(outputs.basis.transpose(), outputs.weight));
  const Index rank = (spectrum.values.array() > min_curvature).count();
  Matrix solution = Matrix::Zero(size, outputs.offset.cols());
  if (rank > 0) {
    const auto range = spectrum.vectors.rightCols(rank);
    const Matrix weighted = Multiply(Multiply(outputs.basis, range).transpose(), outputs.weight);
    const Matrix gradient = Multiply(weighted, outputs.offset);
    AddProduct(solution, range, spectrum.values.tail(rank).cwiseInverse().asDiagonal() * gradient,
               -1);
  }
  if (rank < size) {
    const auto null_space = spectrum.vectors.leftCols(size - rank);
    const Matrix basis = Multiply(actions.basis, null_space);
    const Matrix weighted = Multiply(basis.transpose(), actions.weight);
    const Matrix residual = actions.offset + Multiply(actions.basis, solution);
    AddProduct(solution, null_space,
               SolveLeastSquares(Multiply(weighted, basis), Multiply(weighted, residual)), -1);
  }
  return solution;
}

}  // namespace fpd::control
