#include "server/control/math/riccati.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "proto/support/status.h"
#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/math/modes.h"

namespace fpd::control {
namespace {

constexpr int kMaxDoublings = 50;
// With a mode on the unit circle, doubling cannot converge in fewer iterations, even by round-off.
constexpr int kSlowConvergenceDoublings = 10;
constexpr int kMaxRefinementPasses = 4;
constexpr double kTargetResidual = 1e-12;
constexpr double kMaxResidual = 1e-7;

// Returns the diagonal of a positive definite initial P, in the units of the solution. From P = 0,
// doubling would miss the stabilizing solution if an unstable mode is unobservable through W.
Vector ComputeInitialDiagonal(const Matrix& B, const QuadraticStageCost& cost) {
  double min_weight = std::numeric_limits<double>::infinity();
  for (const double weight : cost.W.diagonal()) {
    if (weight > 0) min_weight = std::min(min_weight, weight);
  }
  if (std::isinf(min_weight)) min_weight = B.isZero(0) ? 1 : cost.U.trace() / B.squaredNorm();
  return cost.W.diagonal().cwiseMax(min_weight);
}

// Replaces P with the limit of the Riccati recursion from P, whose first step is `step`. If the
// limit is P + X, then  X = H + A'X (I + G X)⁻¹ A.  Each iteration turns (A, G, H) into those of
// twice as many steps (the structure-preserving doubling algorithm of Chu, Fan, Lin and Wang).
// Returns the iteration count, or nothing if it does not converge.
std::optional<int> RunDoubling(const Matrix& open_loop, const Matrix& B,
                               const RiccatiSolution& step, const Vector& initial_diagonal,
                               Matrix& P) {
  const Index n = P.rows();
  Matrix stacked(2 * n, n);  // [A; H], as both are divided by one matrix.
  auto A = stacked.topRows(n);
  auto H = stacked.bottomRows(n);
  A = open_loop;
  AddProduct(A, B, step.gain, -1);
  H = step.P - P;
  Matrix G = ApplyCongruence(B, step.covariance);

  Matrix quotient(2 * n, n);
  Matrix quotient_times_A(2 * n, n);
  Matrix work(n, n);
  Matrix At(n, n);
  Vector scale(n);
  for (int iteration = 1; iteration <= kMaxDoublings; ++iteration) {
    work.setIdentity();
    AddProduct(work, G, H);
    quotient = stacked;
    DivideRight(quotient, work);  // [A; H] (I + G H)⁻¹
    quotient_times_A.setZero();
    AddProduct(quotient_times_A, quotient, A);
    At = A.transpose();
    work.setZero();
    AddProduct(work, quotient.topRows(n), G);
    AddProduct(G, work, At);                            // G += A (I + G H)⁻¹ G A'
    AddProduct(H, At, quotient_times_A.bottomRows(n));  // H += A'H (I + G H)⁻¹ A
    A = quotient_times_A.topRows(n);                    // A = A (I + G H)⁻¹ A

    // The remaining error in H is of the order of A'X A, so A is scaled by the solution.
    scale = (P.diagonal() + H.diagonal()).cwiseAbs() + initial_diagonal;
    double remainder = 0;
    for (Index j = 0; j < n; ++j) remainder += A.col(j).cwiseAbs2().dot(scale) / scale[j];
    if (!std::isfinite(remainder)) break;
    if (remainder < 1e-14) {
      P += (H + H.transpose()) / 2;
      return iteration;
    }
  }
  return std::nullopt;
}

// Returns the largest entry of next - P, relative to the diagonal of P in its row and column.
double ComputeScaledResidual(const Matrix& P, const Matrix& next, const Vector& initial_diagonal) {
  const Vector scale =
      (P.diagonal().cwiseAbs() + 1e-3 * initial_diagonal).cwiseSqrt().cwiseInverse();
  return (scale.asDiagonal() * (next - P) * scale.asDiagonal()).cwiseAbs().maxCoeff();
}

// An optimal rule does not move a mode on the unit circle that has no cost, and so is not stable.
absl::Status CheckUnitCircleObservability(Matrix A, const Matrix& B, const QuadraticStageCost& cost,
                                          const SignalNames& state_names) {
  Matrix W = cost.W;
  if (cost.N.size() > 0) {  // A change of variables removes the cross term.
    const Matrix feedback = SolveLinearSystem(cost.U, cost.N.transpose());
    AddProduct(A, B, feedback, -1);
    AddProduct(W, cost.N, feedback, -1);
    W = (W.array().abs() > 1e-12 * cost.W.array().abs()).select(W, 0);
  }
  if (CheckDefinite(W, "").ok() || IsStable(A * (1 + 1e-9))) return absl::OkStatus();
  const std::optional<Mode> mode = FindUncontrollableMode(
      A.transpose(), FactorSemidefinite(W).transpose(), EigenvalueRegion::kOnUnitCircle);
  if (!mode) return absl::OkStatus();
  const bool is_output = mode->dominant_state < std::ssize(state_names);
  return MakeInvalidArgumentError(
      "no stabilising Riccati solution: {} is on the unit circle and unobservable through "
      "ideal.state.precision; give {}{} a positive precision or set session.horizon",
      FormatMode(*mode, state_names), is_output ? "" : "an output that depends on ",
      GetSignalName(state_names, "state", mode->dominant_state));
}

absl::Status CheckStabilizability(const Matrix& A, const Matrix& B,
                                  const SignalNames& state_names) {
  const std::optional<Mode> mode =
      FindUncontrollableMode(A, B, EigenvalueRegion::kOnOrOutsideUnitCircle);
  if (!mode) return absl::OkStatus();
  return MakeInvalidArgumentError(
      "no stabilising Riccati solution: {} is on or outside the unit circle and uncontrollable; "
      "check environment.model.B",
      FormatMode(*mode, state_names));
}

}  // namespace

absl::StatusOr<RiccatiSolution> StepRiccati(const Matrix& A, const Matrix& B,
                                            const QuadraticStageCost& cost, const Matrix& P) {
  const Matrix BtP = Multiply(B.transpose(), P);
  Matrix action_hessian = cost.U;  // U + B'P B
  AddProduct(action_hessian, BtP, B);
  Matrix cross_hessian = Multiply(BtP, A);  // B'P A + N'
  if (cost.N.size() > 0) cross_hessian += cost.N.transpose();

  if (std::optional<Matrix> covariance = InvertPositiveDefinite(action_hessian)) {
    RiccatiSolution step{.P = cost.W, .covariance = *std::move(covariance)};
    Matrix gain_transpose = cross_hessian.transpose();
    DivideRight(gain_transpose, action_hessian);
    step.gain = gain_transpose.transpose();
    AddProduct(step.P, A.transpose(), Multiply(P, A));
    AddProduct(step.P, gain_transpose, cross_hessian, -1);
    step.P = Symmetrize(step.P);
    if (std::isfinite(step.P.sum() + step.gain.sum())) return step;
  }
  return MakeInvalidArgumentError(
      "the Riccati cost-to-go overflows: rescale the model or the ideal");
}

absl::StatusOr<RiccatiSolution> SolveRiccati(const Matrix& A, const Matrix& B,
                                             const QuadraticStageCost& cost,
                                             const SignalNames& state_names) {
  const Vector initial_diagonal = ComputeInitialDiagonal(B, cost);
  Matrix P = initial_diagonal.asDiagonal();
  absl::StatusOr<RiccatiSolution> step = StepRiccati(A, B, cost, P);
  std::optional<RiccatiSolution> best;
  double min_residual = kMaxResidual;
  int max_iteration_count = 0;
  // Iterative refinement: each further pass solves for the round-off error of the previous one.
  for (int pass = 0; pass < kMaxRefinementPasses && step.ok() && min_residual > kTargetResidual;
       ++pass) {
    const std::optional<int> iteration_count = RunDoubling(A, B, *step, initial_diagonal, P);
    if (!iteration_count) break;
    max_iteration_count = std::max(max_iteration_count, *iteration_count);
    step = StepRiccati(A, B, cost, P);
    if (!step.ok()) break;
    const double residual = ComputeScaledResidual(P, step->P, initial_diagonal);
    if (residual < min_residual && IsStable(A - Multiply(B, step->gain))) {
      min_residual = residual;
      best = *step;
    }
  }

  if (!best || max_iteration_count > 3 * kSlowConvergenceDoublings) {
    FPD_RETURN_IF_ERROR(CheckStabilizability(A, B, state_names));
  }
  if (!best || max_iteration_count > kSlowConvergenceDoublings) {
    FPD_RETURN_IF_ERROR(CheckUnitCircleObservability(A, B, cost, state_names));
  }
  if (best) return *std::move(best);
  return MakeInvalidArgumentError(
      "no stabilising Riccati solution in double precision: an unstable mode is nearly "
      "uncontrollable, or the model and the ideal are badly scaled");
}

}  // namespace fpd::control
