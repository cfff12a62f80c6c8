#include "server/control/identification/arx/gauss_inverse_wishart.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/control/math/dense.h"
#include "server/control/model/arx_model.h"

namespace fpd::control {
namespace {

// In a run of linearly dependent columns, such as the lags of a constant action, each column is
// reduced to the round-off of the previous one. Their squared norms soon underflow, and a division
// by them would overflow.
constexpr double kMinSquaredNorm = 1e-200;

// Applies to two rows of length `size` the Givens rotation that maps (a, b) to (|(a, b)|, 0).
void ApplyGivensRotation(double* upper, double* lower, Index size, double a, double b) {
  const double squared_norm = a * a + b * b;
  if (squared_norm < kMinSquaredNorm) return;
  const double norm = std::sqrt(squared_norm);
  const double cosine = a / norm;
  const double sine = b / norm;
  for (Index i = 0; i < size; ++i) {
    const double rotated = cosine * upper[i] + sine * lower[i];
    lower[i] = cosine * lower[i] - sine * upper[i];
    upper[i] = rotated;
  }
}

// Overwrites B with R⁻¹ B by back substitution, where R is the leading block of `factor`.
void SolveUpperTriangular(const RowMatrix& factor, RowMatrix& B) {
  for (Index j = B.rows() - 1; j >= 0; --j) {
    for (Index i = j + 1; i < B.rows(); ++i) B.row(j) -= factor(j, i) * B.row(i);
    B.row(j) /= factor(j, j);
  }
}

}  // namespace

void ArxEstimate::SerializeState(const std::string& key_prefix, Archive& archive) {
  archive.SerializeField(key_prefix + ".coefficients", coefficients);
  archive.SerializeField(key_prefix + ".doubt", covariance_factor);
  archive.SerializeField(key_prefix + ".noise", noise_covariance);
  archive.SerializeField(key_prefix + ".centre", regressor_mean);
}

GaussInverseWishartStatistics::GaussInverseWishartStatistics(Index regressor_count,
                                                             Index output_count)
    : factor_(RowMatrix::Zero(regressor_count + output_count, regressor_count + output_count)),
      output_count_(output_count) {}

GaussInverseWishartStatistics::GaussInverseWishartStatistics(RowMatrix factor, Index output_count,
                                                             double sample_count)
    : factor_(std::move(factor)), output_count_(output_count), sample_count_(sample_count) {}

GaussInverseWishartStatistics::GaussInverseWishartStatistics(const SampleSeries& series,
                                                             int lag_count, Index start)
    : GaussInverseWishartStatistics(CountRegressors(series.signals(), lag_count),
                                    series.signals().output_count) {
  constexpr Index kBlockRowCount = 128;
  Matrix block = Matrix::Zero(std::min(kBlockRowCount, series.size()), factor_.cols());
  Vector row;
  Index filled_row_count = 0;
  for (Index t = start; t < series.size(); ++t) {
    if (series.GetAvailableLagCount(t) < lag_count) continue;
    series.GetRegressionRow(t, lag_count, row);
    block.row(filled_row_count++) = row;
    ++sample_count_;
    if (filled_row_count == block.rows()) {
      AddRowBlock(block);
      filled_row_count = 0;
    }
  }
  block.bottomRows(block.rows() - filled_row_count).setZero();
  AddRowBlock(block);
}

// One Householder reflection per column. Trailing zeros are skipped, which saves two thirds of the
// operations if `rows` is triangular.
void GaussInverseWishartStatistics::AddRowBlock(Matrix& rows) {
  Index active_row_count = 0;
  for (Index j = 0; j < factor_.cols(); ++j) {
    for (Index i = active_row_count; i < rows.rows(); ++i) {
      if (rows(i, j) != 0) active_row_count = i + 1;
    }
    const auto reflector = rows.col(j).head(active_row_count);
    const double squared_norm = reflector.squaredNorm();
    if (squared_norm < kMinSquaredNorm) continue;
    const double norm = std::sqrt(factor_(j, j) * factor_(j, j) + squared_norm);
    const double pivot = factor_(j, j) + norm;
    const double scale = 1 / norm / pivot;
    for (Index i = j + 1; i < factor_.cols(); ++i) {
      auto column = rows.col(i).head(active_row_count);
      const double projection = (pivot * factor_(j, i) + reflector.dot(column)) * scale;
      factor_(j, i) = pivot * projection - factor_(j, i);
      column -= projection * reflector;
    }
    factor_(j, j) = norm;
  }
}

void GaussInverseWishartStatistics::AddRow(Vector& row) {
  for (Index j = 0; j < factor_.rows(); ++j) {
    ApplyGivensRotation(&factor_(j, j), &row[j], factor_.cols() - j, factor_(j, j), row[j]);
  }
  ++sample_count_;
}

void GaussInverseWishartStatistics::AddStatistics(const GaussInverseWishartStatistics& other) {
  Matrix rows = other.factor_;
  AddRowBlock(rows);
  sample_count_ += other.sample_count_;
}

void GaussInverseWishartStatistics::ComputeInnovation(Vector& row) const {
  for (Index j = 0; j < regressor_count(); ++j) {
    const Index tail_size = factor_.cols() - j - 1;
    row[j] /= factor_(j, j);
    row.tail(tail_size) -= row[j] * factor_.row(j).tail(tail_size).transpose();
  }
}

// Rotates the rows until the first holds all the information about Θ'φ, scales that row, and
// restores the triangular form.
void GaussInverseWishartStatistics::ApplyDirectionalForgetting(Vector whitened_regressors,
                                                               double forgetting_factor) {
  Vector& u = whitened_regressors;
  const Index size = factor_.cols();
  const Index last = regressor_count() - 1;
  for (Index j = last - 1; j >= 0; --j) {
    ApplyGivensRotation(&factor_(j, j), &factor_(j + 1, j), size - j, u[j], u[j + 1]);
    u[j] = std::sqrt(u[j] * u[j] + u[j + 1] * u[j + 1]);
  }
  factor_.row(0) *= std::sqrt(forgetting_factor);
  for (Index j = 0; j < last; ++j) {
    ApplyGivensRotation(&factor_(j, j), &factor_(j + 1, j), size - j, factor_(j, j),
                        factor_(j + 1, j));
    factor_(j + 1, j) = 0;
  }
  if (factor_(last, last) < 0) factor_.row(last) *= -1;
}

void GaussInverseWishartStatistics::LimitNoiseSampleCount(double max_sample_count) {
  if (sample_count_ <= max_sample_count) return;
  factor_.bottomRightCorner(output_count_, output_count_) *=
      std::sqrt(max_sample_count / sample_count_);
  sample_count_ = max_sample_count;
}

Matrix GaussInverseWishartStatistics::ComputeCoefficients(Index used_regressor_count) const {
  RowMatrix coefficients = factor_.topRightCorner(used_regressor_count, output_count_);
  SolveUpperTriangular(factor_, coefficients);
  return coefficients;
}

Matrix GaussInverseWishartStatistics::ComputeNoiseCovariance(Index used_regressor_count) const {
  const Matrix targets = factor_.rightCols(output_count_);
  const auto residuals = targets.bottomRows(targets.rows() - used_regressor_count);
  Matrix scatter = Multiply(residuals.transpose(), residuals);
  // Shrinks the correlations: few samples estimate them poorly, and fewer samples than outputs
  // leave the scatter matrix singular.
  const Vector diagonal = scatter.diagonal();
  scatter *= 1 - std::pow(output_count_ / (output_count_ + sample_count_), 2);
  // A noise-free plant still has round-off errors, relative to each output's variation and mean.
  for (Index i = 0; i < output_count_; ++i) {
    scatter(i, i) = diagonal[i] + 1e-18 * targets.col(i).tail(targets.rows() - 1).squaredNorm() +
                    1e-28 * targets(0, i) * targets(0, i) + 1e-100;
  }
  return scatter / std::max(sample_count_, 1.0);
}

ArxEstimate GaussInverseWishartStatistics::ComputeEstimate() const {
  const Index p = regressor_count();
  RowMatrix inverse = RowMatrix::Identity(p, p);
  SolveUpperTriangular(factor_, inverse);
  return {.coefficients = ComputeCoefficients(p),
          .covariance_factor = inverse,
          .noise_covariance = ComputeNoiseCovariance(p),
          .regressor_mean = factor_.row(0).head(p).transpose() / factor_(0, 0)};
}

void GaussInverseWishartStatistics::SerializeState(const std::string& key_prefix,
                                                   Archive& archive) {
  Matrix factor = factor_;
  archive.SerializeField(key_prefix + ".root", factor);
  factor_ = factor;
  archive.SerializeField(key_prefix + ".readings", output_count_);
  archive.SerializeField(key_prefix + ".count", sample_count_);
}

}  // namespace fpd::control
