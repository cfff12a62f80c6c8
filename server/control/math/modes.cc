#include "server/control/math/modes.h"

#include <fmt/core.h>

#include <cmath>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/math/signal_names.h"

namespace fpd::control {
namespace {

constexpr double kRankTolerance = 1e-11;
constexpr double kUnitCircleTolerance = 1e-11;

// Returns an orthonormal basis of the Krylov subspace spanned by B, A B, A² B, ...
Matrix ComputeControllableSubspace(const Matrix& A, const Matrix& B) {
  const Index n = A.rows();
  Matrix basis(n, n);
  Index rank = 0;
  const auto extend_basis = [&](Vector direction, double reference_norm) {
    // Reorthogonalize: the round-off of one Gram-Schmidt pass would count as a new direction.
    for (int pass = 0; pass < 2; ++pass) {
      for (Index k = 0; k < rank; ++k) direction -= basis.col(k).dot(direction) * basis.col(k);
    }
    if (rank < n && direction.norm() > kRankTolerance * reference_norm) {
      basis.col(rank++) = direction.normalized();
    }
  };
  for (Index j = 0; j < B.cols(); ++j) extend_basis(B.col(j), B.col(j).norm());
  const Matrix magnitudes = A.cwiseAbs();
  for (Index k = 0; k < rank && rank < n; ++k) {
    extend_basis(Multiply(A, basis.col(k)), Multiply(magnitudes, basis.col(k).cwiseAbs()).norm());
  }
  return basis.leftCols(rank);
}

// Returns A - λ, times A - conj(λ) for a complex λ: a real matrix that is singular if λ is an
// eigenvalue of A.
Matrix ShiftByEigenvalue(const Matrix& A, std::complex<double> eigenvalue) {
  const Matrix identity = Matrix::Identity(A.rows(), A.rows());
  Matrix shifted = A - eigenvalue.real() * identity;
  if (std::abs(eigenvalue.imag()) < kUnitCircleTolerance) return shifted;
  return Multiply(shifted, shifted) + std::pow(eigenvalue.imag(), 2) * identity;
}

bool IsInRegion(EigenvalueRegion region, std::complex<double> eigenvalue) {
  const double excess_modulus = std::abs(eigenvalue) - 1;
  return excess_modulus > -kUnitCircleTolerance &&
         (excess_modulus < kUnitCircleTolerance || region != EigenvalueRegion::kOnUnitCircle);
}

// Round-off splits a repeated eigenvalue into a wide cluster, but the mean of the cluster stays
// accurate.
std::optional<std::complex<double>> FindEigenvalue(const Matrix& A, EigenvalueRegion region) {
  const Eigen::VectorXcd values = ComputeEigenvalues(A);
  for (const std::complex<double> value : values) {
    for (const double radius : {3e-2, 1e-3, 1e-6}) {
      const auto is_in_cluster = (values.array() - value).abs() < radius;
      const std::complex<double> center =
          is_in_cluster.select(values, 0).sum() / static_cast<double>(is_in_cluster.count());
      if (is_in_cluster.count() > 1 && IsInRegion(EigenvalueRegion::kOnUnitCircle, center) &&
          ComputeNullSpace(ShiftByEigenvalue(A, center), 1e-9).cols() > 0) {
        return center;
      }
    }
    if (IsInRegion(region, value)) return value;
  }
  return std::nullopt;
}

// Approximates the eigenvector by one step of inverse iteration, with a shift near the eigenvalue.
Index FindDominantState(const Matrix& A, const Matrix& basis, std::complex<double> eigenvalue) {
  const Matrix vectors =
      SolveLinearSystem(ShiftByEigenvalue(A, eigenvalue * (1 + 1e-4)), basis.transpose());
  Index state = 0;
  Multiply(basis, vectors).rowwise().squaredNorm().maxCoeff(&state);
  return state;
}

}  // namespace

std::optional<Mode> FindUncontrollableMode(const Matrix& A, const Matrix& B,
                                           EigenvalueRegion region) {
  const Matrix controllable = ComputeControllableSubspace(A, B);
  if (controllable.cols() == A.rows()) return std::nullopt;
  const Matrix complement = ComputeNullSpace(controllable.transpose());
  const Matrix dynamics = Multiply(complement.transpose(), Multiply(A, complement));
  const std::optional<std::complex<double>> eigenvalue = FindEigenvalue(dynamics, region);
  if (!eigenvalue) return std::nullopt;
  return Mode{*eigenvalue, FindDominantState(dynamics.transpose(), complement, *eigenvalue)};
}

std::string FormatMode(const Mode& mode, const SignalNames& state_names) {
  const double imaginary_part = std::abs(mode.eigenvalue.imag());
  const bool has_name = mode.dominant_state < std::ssize(state_names);
  return fmt::format("eigenvalue {:.6g}{} (dominant {}{})", mode.eigenvalue.real(),
                     imaginary_part > 1e-9 ? fmt::format(" ± {:.6g}i", imaginary_part) : "",
                     has_name ? "state " : "",
                     GetSignalName(state_names, "state", mode.dominant_state));
}

}  // namespace fpd::control
