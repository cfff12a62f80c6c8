#include "server/control/math/linear_algebra.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <utility>

#include "proto/support/status.h"
#include "server/control/math/dense.h"

namespace fpd::control {
namespace {

// The power 2^46 distinguishes a pole at 1 - 1e-12 from one that round-off has moved off the unit
// circle.
constexpr int kMaxSquarings = 46;
// The error that round-off, or printing with ten digits, can cause in a matrix with a unit
// diagonal.
constexpr double kRoundOffTolerance = 1e-9;

// Returns the square roots of the diagonal, which make a symmetric matrix dimensionless. An entry
// that is not positive gets 1% of the largest scale.
Vector ComputeDiagonalScales(const Matrix& S) {
  const double largest = S.size() == 0 ? 0 : S.diagonal().cwiseAbs().maxCoeff();
  const double fallback = largest > 0 ? 1e-4 * largest : 1;
  return S.diagonal().unaryExpr([&](double d) { return std::sqrt(d > 0 ? d : fallback); });
}

Matrix ScaleToUnitDiagonal(const Matrix& S) {
  const Vector scale = ComputeDiagonalScales(S).cwiseInverse();
  return scale.asDiagonal() * S * scale.asDiagonal();
}

absl::StatusOr<Matrix> CheckSymmetric(const Matrix& S, std::string_view name) {
  const Vector scales = ComputeDiagonalScales(S);
  for (Index j = 0; j < S.cols(); ++j) {
    for (Index i = 0; i < j; ++i) {
      if (std::abs(S(i, j) - S(j, i)) > kRoundOffTolerance * scales[i] * scales[j]) {
        return MakeInvalidArgumentError(
            "{} is not symmetric: row {}, column {} is {}, but row {}, column {} is {}", name,
            i + 1, j + 1, S(i, j), j + 1, i + 1, S(j, i));
      }
    }
  }
  return Symmetrize(S);
}

// Whether every eigenvalue of ScaleToUnitDiagonal(S) exceeds `lower_bound`.
bool AreScaledEigenvaluesAbove(const Matrix& S, double lower_bound) {
  Matrix shifted = ScaleToUnitDiagonal(S);
  shifted.diagonal().array() -= lower_bound;
  return FactorCholesky(shifted).has_value();
}

Eigen::CompleteOrthogonalDecomposition<Matrix> DecomposeOrthogonal(const Matrix& A,
                                                                   double tolerance) {
  Eigen::CompleteOrthogonalDecomposition<Matrix> decomposition;
  decomposition.setThreshold(tolerance);
  decomposition.compute(A);
  return decomposition;
}

}  // namespace

Matrix Symmetrize(const Matrix& M) { return (M + M.transpose()) / 2; }

std::optional<Matrix> FactorCholesky(const Matrix& S) {
  Matrix L = S;
  const Eigen::LLT<Eigen::Ref<Matrix>> factors(L);
  if (factors.info() != Eigen::Success || !L.diagonal().allFinite()) return std::nullopt;
  L.triangularView<Eigen::StrictlyUpper>().setZero();
  return L;
}

std::optional<Matrix> SolvePositiveDefinite(const Matrix& S, const Matrix& B) {
  const std::optional<Matrix> L = FactorCholesky(S);
  if (!L) return std::nullopt;
  Matrix X = B;
  L->triangularView<Eigen::Lower>().solveInPlace(X);
  L->transpose().triangularView<Eigen::Upper>().solveInPlace(X);
  return X;
}

std::optional<Matrix> InvertPositiveDefinite(const Matrix& S) {
  std::optional<Matrix> L = FactorCholesky(S);
  if (!L) return std::nullopt;
  L->transposeInPlace();
  Matrix inverse_factor = Matrix::Identity(S.rows(), S.rows());
  DivideRight(inverse_factor, *L);
  return Multiply(inverse_factor, inverse_factor.transpose());
}

Matrix SolveLinearSystem(const Matrix& A, const Matrix& B) {
  Matrix factors = A.transpose();
  Matrix X = B.transpose();
  DivideRight(X, factors);
  return X.transpose();
}

Matrix SolveLeastSquares(const Matrix& A, const Matrix& B, double tolerance) {
  if (A.size() == 0 || B.size() == 0 || A.isZero(0)) return Matrix::Zero(A.cols(), B.cols());
  return DecomposeOrthogonal(A, tolerance).solve(B);
}

Matrix ComputePseudoInverse(const Matrix& A, double tolerance) {
  return SolveLeastSquares(A, Matrix::Identity(A.rows(), A.rows()), tolerance);
}

Matrix ComputeNullSpace(const Matrix& A, double tolerance) {
  if (A.size() == 0 || A.isZero(0)) return Matrix::Identity(A.cols(), A.cols());
  const auto decomposition = DecomposeOrthogonal(A.transpose(), tolerance);
  const Matrix Q = decomposition.householderQ();
  return Q.rightCols(A.cols() - decomposition.rank());
}

Spectrum DecomposeSymmetric(const Matrix& S) {
  if (S.size() == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(S);
  return {.values = solver.eigenvalues(), .vectors = solver.eigenvectors()};
}

Matrix FactorSemidefinite(const Matrix& S) {
  const Spectrum spectrum = DecomposeSymmetric(ScaleToUnitDiagonal(S));
  const Index rank = (spectrum.values.array() > 1e-13 * static_cast<double>(S.rows())).count();
  return spectrum.values.tail(rank).cwiseSqrt().asDiagonal() *
         spectrum.vectors.rightCols(rank).transpose() * ComputeDiagonalScales(S).asDiagonal();
}

Eigen::VectorXcd ComputeEigenvalues(const Matrix& A) {
  Eigen::VectorXcd values =
      Eigen::VectorXcd::Constant(A.rows(), std::numeric_limits<double>::quiet_NaN());
  if (A.size() == 0 || !A.allFinite()) return values;
  const Eigen::EigenSolver<Matrix> solver(A, /*computeEigenvectors=*/false);
  if (solver.info() != Eigen::Success) return values;
  values = solver.eigenvalues();
  std::ranges::sort(values.data(), values.data() + values.size(), std::greater(),
                    [](std::complex<double> z) { return std::pair(std::norm(z), z.imag()); });
  return values;
}

double ComputeSpectralRadius(const Matrix& A) {
  return A.size() == 0 ? 0 : std::abs(ComputeEigenvalues(A)[0]);
}

bool IsStable(const Matrix& A) {
  Matrix power = A;
  Matrix next(A.rows(), A.rows());
  for (int i = 0; i <= kMaxSquarings; ++i) {
    const double squared_norm = power.squaredNorm();  // The norm bounds the spectral radius.
    if (squared_norm < 0.9) return true;
    if (!std::isfinite(squared_norm)) return false;
    next.setZero();
    AddProduct(next, power, power);
    power.swap(next);
  }
  return false;
}

std::optional<Matrix> SolveLyapunov(const Matrix& A, const Matrix& Q) {
  Matrix X = Q;  // The first 2^i terms of the sum of A^k Q A'^k.
  Matrix power = A;
  for (int i = 0; i <= kMaxSquarings && power.allFinite(); ++i) {
    if (power.squaredNorm() < 1e-30) return X;
    X += ApplyCongruence(power, X);
    power = Multiply(power, power);
  }
  return std::nullopt;
}

// Scaling and squaring of exp(A) - I instead of exp(A), which keeps the slow modes of a stiff model
// accurate.
Matrix ComputeMatrixExponential(const Matrix& A) {
  constexpr int kTermCount = 14;  // The next Taylor term is below round-off for a norm of 1/4.
  const Matrix identity = Matrix::Identity(A.rows(), A.rows());
  int squaring_count = 0;
  std::frexp(4 * A.norm(), &squaring_count);
  squaring_count = std::max(squaring_count, 0);
  const Matrix scaled = A * std::ldexp(1.0, -squaring_count);
  Matrix exp_minus_identity = Matrix::Zero(A.rows(), A.rows());
  for (int k = kTermCount; k > 0; --k) {
    exp_minus_identity = Multiply(scaled, identity + exp_minus_identity) / k;
  }
  for (int i = 0; i < squaring_count; ++i) {
    exp_minus_identity = 2 * exp_minus_identity + Multiply(exp_minus_identity, exp_minus_identity);
  }
  return identity + exp_minus_identity;
}

absl::StatusOr<Matrix> CheckSemidefinite(const Matrix& S, std::string_view name) {
  FPD_ASSIGN_OR_RETURN(Matrix symmetric, CheckSymmetric(S, name));
  if (AreScaledEigenvaluesAbove(symmetric, -kRoundOffTolerance)) return symmetric;
  return MakeInvalidArgumentError("{} is not positive semidefinite: it has the eigenvalue {:.6g}",
                                  name, DecomposeSymmetric(symmetric).values[0]);
}

absl::StatusOr<Matrix> CheckDefinite(const Matrix& S, std::string_view name) {
  FPD_ASSIGN_OR_RETURN(Matrix symmetric, CheckSymmetric(S, name));
  if (AreScaledEigenvaluesAbove(symmetric, 1e-14)) return symmetric;
  return MakeInvalidArgumentError("{} is not positive definite: it has the eigenvalue {:.6g}", name,
                                  DecomposeSymmetric(symmetric).values[0]);
}

}  // namespace fpd::control
