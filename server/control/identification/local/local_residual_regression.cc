#include "server/control/identification/local/local_residual_regression.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/math/quantile.h"

namespace fpd::control {
namespace {

// SampleSelection::kLeaveOut omits this many steps before and after the query transition.
constexpr int64_t kCorrelatedStepCount = 4;
// The ridge penalty suppresses the correction along any direction in which the neighbors' standard
// deviation is below this fraction of the neighborhood's radius.
constexpr double kRidgeRadiusFraction = 0.03;
// A fit is multiplied by max(0, 1 - kMinFStatistic / F): positive-part James-Stein shrinkage.
constexpr double kMinFStatistic = 1.5;
// The ratio of the sizes of successive neighborhoods, of which there are three.
constexpr Index kNeighborhoodRatio = 2;
constexpr size_t kVarianceNeighborCount = 8;

}  // namespace

LocalResidualRegression::LocalResidualRegression(const TransitionTable& transitions, Vector weights,
                                                 Standardizer metric)
    : transitions_(transitions), weights_(std::move(weights)) {
  SetMetric(std::move(metric));
}

void LocalResidualRegression::SetMetric(Standardizer metric) {
  metric_ = std::move(metric);
  points_ = metric_.StandardizeRows(transitions_.stages);
  tree_.reset();
}

void LocalResidualRegression::FindNeighbors(const float* query, size_t count) {
  if (!tree_) tree_.emplace(points_);
  nearest_.max_count = count;
  tree_->FindNeighbors(query, nearest_);
}

Vector LocalResidualRegression::ComputeInverseVarianceWeights(
    const PolynomialRegression& global_model) {
  const RowMatrix& residuals = global_model.residuals();
  Vector normalized_squares = Vector::Zero(residuals.rows());
  for (Index i = 0; i < residuals.cols(); ++i) {
    const Vector squares = residuals.col(i).cwiseAbs2();
    normalized_squares +=
        squares / (ComputeQuantile(squares, 0.5) + 1e-3 * squares.mean() + 1e-300);
  }
  Vector variances = Vector::Zero(residuals.rows());
  for (Index row = 0; row < variances.size(); ++row) {
    FindNeighbors(&points_(row, 0), kVarianceNeighborCount);
    for (const Neighbor& neighbor : nearest_.neighbors) {
      variances[row] += normalized_squares[neighbor.id];
    }
  }
  return weights_.array() / (1 + variances.array() / (ComputeQuantile(variances, 0.5) + 1e-300));
}

// Fits the residuals in the first `neighbor_count` of neighbor_rows_, with an Epanechnikov kernel,
// and subtracts the fit from them. Returns the coefficients, one column per output.
Matrix LocalResidualRegression::FitAndSubtractAffineModel(Index neighbor_count) {
  const Index coefficient_count = regressor_count() + 1;
  const Index output_count = neighbor_rows_.cols() - coefficient_count;
  const double squared_radius =
      1.01 * nearest_.neighbors[neighbor_count - 1].squared_distance + 1e-12;
  Vector weights(neighbor_count);
  for (Index k = 0; k < neighbor_count; ++k) {
    weights[k] =
        neighbor_weights_[k] * (1 - nearest_.neighbors[k].squared_distance / squared_radius);
  }
  weights /= weights.sum();
  const Matrix weighted = weights.cwiseSqrt().asDiagonal() * neighbor_rows_.topRows(neighbor_count);
  const Matrix moments = weighted.transpose().lazyProduct(weighted);
  Matrix normal_matrix = moments.topLeftCorner(coefficient_count, coefficient_count);
  normal_matrix.diagonal().tail(regressor_count()).array() +=
      kRidgeRadiusFraction * kRidgeRadiusFraction * squared_radius;
  Matrix coefficients =
      SolvePositiveDefinite(normal_matrix, moments.topRightCorner(coefficient_count, output_count))
          .value_or(Matrix::Zero(coefficient_count, output_count));

  // Of the residual degrees of freedom to those of the model.
  const double freedom_ratio = std::max(
      0.0, ComputeEffectiveSampleSize(weights) / static_cast<double>(coefficient_count) - 1);
  for (Index i = 0; i < output_count; ++i) {
    const Index column = coefficient_count + i;
    const double explained = coefficients.col(i).dot(moments.col(column).head(coefficient_count));
    const double unexplained = std::max(0.0, moments(column, column) - explained);
    // F = freedom_ratio * explained / unexplained.
    coefficients.col(i) *= freedom_ratio * explained > kMinFStatistic * unexplained
                               ? 1 - kMinFStatistic * unexplained / (freedom_ratio * explained)
                               : 0;
  }
  AddProduct(neighbor_rows_.topRightCorner(neighbor_count, output_count),
             neighbor_rows_.topLeftCorner(neighbor_count, coefficient_count), coefficients, -1);
  return coefficients;
}

const LocalCorrection& LocalResidualRegression::FitCorrection(
    const PolynomialRegression& global_model, uint32_t row, int neighbor_count,
    SampleSelection selection) {
  std::optional<int64_t> omitted_sequence_number;
  if (selection == SampleSelection::kLeaveOut) {
    omitted_sequence_number = transitions_.sequence_numbers[row];
  }
  return FitCorrectionAtPoint(global_model, &points_(row, 0), neighbor_count,
                              omitted_sequence_number);
}

Vector LocalResidualRegression::ComputeShiftedCorrection(const PolynomialRegression& global_model,
                                                         uint32_t row, Index column, double shift,
                                                         int neighbor_count) {
  Point query = points_.row(row);
  query[column] += static_cast<float>(shift * metric_.inverse_scale[column]);
  return FitCorrectionAtPoint(global_model, query.data(), neighbor_count, std::nullopt).value;
}

const LocalCorrection& LocalResidualRegression::FitCorrectionAtPoint(
    const PolynomialRegression& global_model, const float* query, int neighbor_count,
    std::optional<int64_t> omitted_sequence_number) {
  const Index max_neighbor_count = kNeighborhoodRatio * kNeighborhoodRatio * neighbor_count;
  FindNeighbors(query, max_neighbor_count);

  const Index coefficient_count = regressor_count() + 1;
  const Index output_count = transitions_.increments.cols();
  neighbor_rows_.resize(std::ssize(nearest_.neighbors), coefficient_count + output_count);
  neighbor_weights_.resize(neighbor_rows_.rows());
  for (Index k = 0; k < neighbor_rows_.rows(); ++k) {
    const uint32_t row = nearest_.neighbors[k].id;
    const bool is_omitted = omitted_sequence_number &&
                            std::abs(*omitted_sequence_number -
                                     transitions_.sequence_numbers[row]) <= kCorrelatedStepCount;
    neighbor_weights_[k] = is_omitted ? 1e-12 : weights_[row];
    neighbor_rows_(k, 0) = 1;
    for (Index j = 0; j < regressor_count(); ++j) {
      neighbor_rows_(k, 1 + j) = points_(row, j) - query[j];
    }
    for (Index i = 0; i < output_count; ++i) {
      neighbor_rows_(k, coefficient_count + i) = global_model.residuals()(row, i);
    }
  }
  Matrix coefficients = Matrix::Zero(coefficient_count, output_count);
  for (Index count = max_neighbor_count; count >= neighbor_count; count /= kNeighborhoodRatio) {
    if (count <= neighbor_rows_.rows()) coefficients += FitAndSubtractAffineModel(count);
  }
  correction_.value = coefficients.row(0);
  correction_.jacobian =
      coefficients.bottomRows(regressor_count()).transpose() * metric_.inverse_scale.asDiagonal();
  return correction_;
}

}  // namespace fpd::control
