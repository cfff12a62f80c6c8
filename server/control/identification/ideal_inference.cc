#include "server/control/identification/ideal_inference.h"

#include <cmath>
#include <vector>

#include "proto/support/status.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

// The minimum standard deviation of a residual, relative to its signal's. It keeps the precision
// finite for noise-free data.
constexpr double kMinRelativeDeviation = 1e-3;
constexpr double kOutlierDeviations = 8;  // In standard deviations.
constexpr int kMaxRefitCount = 5;

// Returns one row per transition: (outputs, next outputs, action).
RowMatrix StackTransitions(const SignalDimensions& signals, const std::vector<Episode>& history) {
  Index count = 0;
  for (const Episode& episode : history) count += episode.actions.rows();
  RowMatrix rows(count, 2 * signals.output_count + signals.action_count);
  Index row = 0;
  for (const Episode& episode : history) {
    const Index step_count = episode.actions.rows();
    if (step_count == 0) continue;
    rows.middleRows(row, step_count) << episode.outputs.topRows(step_count),
        episode.outputs.bottomRows(step_count), episode.actions;
    row += step_count;
  }
  return rows;
}

// The regression of the other columns on the first n.
struct ClosedLoopFit {
  Vector center;  // Of all columns.
  Vector scale;
  Matrix coefficients;
  Matrix covariance;               // Of the residuals.
  std::vector<Index> inlier_rows;  // The rows without an outlier.
};

ClosedLoopFit FitClosedLoop(const RowMatrix& rows, Index n) {
  const Index response_count = rows.cols() - n;
  const auto count = static_cast<double>(rows.rows());
  ClosedLoopFit fit{.center = rows.colwise().mean()};
  RowMatrix z = rows.rowwise() - fit.center.transpose();
  const Eigen::ArrayXd deviation = z.colwise().norm() / std::sqrt(count);
  const Eigen::ArrayXd magnitude = fit.center.array().abs();
  fit.scale =
      (deviation > 1e-9 * magnitude).select(deviation, (magnitude > 0).select(magnitude, 1));
  z *= fit.scale.cwiseInverse().asDiagonal();

  const Matrix scatter = z.leftCols(n).transpose() * z;
  const Matrix coefficients =
      SolveLeastSquares(scatter.leftCols(n), scatter.rightCols(response_count), 1e-10);
  const RowMatrix residuals = z.rightCols(response_count) - z.leftCols(n) * coefficients;
  Matrix covariance = residuals.transpose() * residuals / count;
  covariance.diagonal().array() += kMinRelativeDeviation * kMinRelativeDeviation;

  const Eigen::ArrayXd outlier_bounds = kOutlierDeviations * covariance.diagonal().array().sqrt();
  for (Index i = 0; i < residuals.rows(); ++i) {
    if ((residuals.row(i).transpose().array().abs() <= outlier_bounds).all()) {
      fit.inlier_rows.push_back(i);
    }
  }
  const auto response_scales = fit.scale.tail(response_count).asDiagonal();
  fit.coefficients =
      response_scales * coefficients.transpose() * fit.scale.head(n).cwiseInverse().asDiagonal();
  fit.covariance = response_scales * covariance * response_scales;
  return fit;
}

}  // namespace

absl::StatusOr<Ideal> InferIdeal(const SignalDimensions& signals,
                                 const std::vector<Episode>& history) {
  const Index n = signals.output_count;
  const Index m = signals.action_count;
  RowMatrix rows = StackTransitions(signals, history);
  if (const Index min_count = 2 * (n + m) + 10; rows.rows() < min_count) {
    return MakeFailedPreconditionError(
        "inferring an ideal needs at least {} transitions; the history has {}", min_count,
        rows.rows());
  }
  ClosedLoopFit fit = FitClosedLoop(rows, n);
  for (int refit_count = 0;
       refit_count < kMaxRefitCount && std::ssize(fit.inlier_rows) < rows.rows(); ++refit_count) {
    rows = rows(fit.inlier_rows, Eigen::all).eval();
    fit = FitClosedLoop(rows, n);
  }

  const auto W = InvertPositiveDefinite(fit.covariance.topLeftCorner(n, n));
  const auto U = InvertPositiveDefinite(fit.covariance.bottomRightCorner(m, m));
  if (!W || !U)
    return MakeFailedPreconditionError(
        "cannot infer an ideal: the residual covariance of the history overflows or underflows");
  const Matrix F = fit.coefficients.topRows(n);
  const Matrix G = fit.coefficients.bottomRows(m);

  // The fixed point is r = mean(y) + shift, where (I - F) shift = mean(y') - mean(y).
  const Vector s = fit.scale.head(n);
  const Vector mean_change = fit.center.segment(n, n) - fit.center.head(n);
  const Matrix M = s.cwiseInverse().asDiagonal() * (Matrix::Identity(n, n) - F) * s.asDiagonal();
  const Vector shift = s.asDiagonal() * SolveLeastSquares(M, mean_change.cwiseQuotient(s), 1e-8);
  return Ideal{.state = {.mean = fit.center.head(n) + shift, .precision = *W, .feedback = F},
               .action = {.mean = fit.center.tail(m) + G * shift, .precision = *U, .feedback = G}};
}

}  // namespace fpd::control
