// Matrix decompositions and the solvers built on them. They are instantiated once, here, so that
// other files need only Eigen/Core.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string_view>

#include "server/control/math/types.h"

namespace fpd::control {

// Returns (M + M') / 2.
Matrix Symmetrize(const Matrix& M);

// Returns the lower triangular L with L L' = S, or nothing if S is not positive definite.
std::optional<Matrix> FactorCholesky(const Matrix& S);

// Returns S⁻¹ B, or nothing if S is not positive definite.
std::optional<Matrix> SolvePositiveDefinite(const Matrix& S, const Matrix& B);

// Returns S⁻¹, exactly symmetric, or nothing if S is not positive definite.
std::optional<Matrix> InvertPositiveDefinite(const Matrix& S);

// Returns A⁻¹ B for a square A. The result has non-finite entries if A is singular.
Matrix SolveLinearSystem(const Matrix& A, const Matrix& B);

// Returns the minimum-norm X that minimizes |A X - B|, by complete orthogonal decomposition. A
// pivot below `tolerance` times the largest one counts as zero.
Matrix SolveLeastSquares(const Matrix& A, const Matrix& B, double tolerance = 1e-12);
Matrix ComputePseudoInverse(const Matrix& A, double tolerance = 1e-12);

// Returns an orthonormal basis of {x : A x = 0}; `tolerance` is as in SolveLeastSquares.
Matrix ComputeNullSpace(const Matrix& A, double tolerance = 1e-12);

// The eigendecomposition S = vectors * diag(values) * vectors', with the values ascending.
struct Spectrum {
  Vector values;
  Matrix vectors;
};
Spectrum DecomposeSymmetric(const Matrix& S);

// Returns an F with F'F = S and rank(S) rows, for a positive semidefinite S. The rank is found
// after scaling S to a unit diagonal, so it does not depend on the units of the signals.
Matrix FactorSemidefinite(const Matrix& S);

// Returns the eigenvalues in order of decreasing modulus. They are NaN if A is not finite.
Eigen::VectorXcd ComputeEigenvalues(const Matrix& A);
double ComputeSpectralRadius(const Matrix& A);

// Whether A is Schur stable: its powers converge to zero. Far cheaper than ComputeSpectralRadius.
bool IsStable(const Matrix& A);

// Solves the discrete Lyapunov equation X = A X A' + Q. Returns nothing if A is not stable.
std::optional<Matrix> SolveLyapunov(const Matrix& A, const Matrix& Q);

// Returns exp(A).
Matrix ComputeMatrixExponential(const Matrix& A);

// Validate a user's square, finite matrix, and return it exactly symmetric. Asymmetry and negative
// eigenvalues at the level of round-off are accepted. An error reads "`name` is not symmetric:
// ...", "`name` is not positive semidefinite: ..." or "`name` is not positive definite: ...".
absl::StatusOr<Matrix> CheckSemidefinite(const Matrix& S, std::string_view name);
absl::StatusOr<Matrix> CheckDefinite(const Matrix& S, std::string_view name);

}  // namespace fpd::control
