// Bayesian linear regression  y ~ N(Θ'φ, Σ)  with its conjugate Gauss-inverse-Wishart distribution.
// The recursive update is square-root (QR) recursive least squares (RLS).
#pragma once

#include <string>

#include "server/control/identification/arx/sample_series.h"
#include "server/control/math/archive.h"
#include "server/control/math/types.h"

namespace fpd::control {

// A point estimate of Θ and Σ, with its uncertainty. Column i of Θ has the covariance Σ(i,i) F F',
// where F is `covariance_factor`.
struct ArxEstimate {
  bool has_coefficients() const { return coefficients.size() > 0; }
  // False if the estimate comes from a given model alone.
  bool has_covariance() const { return covariance_factor.size() > 0; }

  void SerializeState(const std::string& key_prefix, Archive& archive);

  Matrix coefficients;
  Matrix covariance_factor;
  Matrix noise_covariance;
  Vector regressor_mean;  // The operating point.
};

// The sufficient statistics, as the upper triangular factor R of the extended information matrix:
// R'R is the sum of r r' over all rows r = (φ, y). Only orthogonal transformations update R, so it
// stays accurate where that sum would not. As φ starts with 1, the first row of R holds the means,
// and the other rows the scatter about them.
class GaussInverseWishartStatistics {
 public:
  GaussInverseWishartStatistics() = default;
  GaussInverseWishartStatistics(Index regressor_count, Index output_count);
  // The statistics of the regression rows of `series` from sample `start` on.
  GaussInverseWishartStatistics(const SampleSeries& series, int lag_count, Index start = 0);
  // `sample_count` is the degrees of freedom of the noise, which the last rows of `factor` hold.
  GaussInverseWishartStatistics(RowMatrix factor, Index output_count, double sample_count);

  Index regressor_count() const { return factor_.rows() - output_count_; }
  Index output_count() const { return output_count_; }
  const RowMatrix& factor() const { return factor_; }
  double sample_count() const { return sample_count_; }

  // The RLS update with one row (φ, y), by Givens rotations. Overwrites `row`.
  void AddRow(Vector& row);
  void AddStatistics(const GaussInverseWishartStatistics& other);

  // Overwrites a row (φ, y) with the whitened regressors u = R⁻ᵀ φ and the innovation y - Θ'φ,
  // whose covariance is (1 + u'u) Σ.
  void ComputeInnovation(Vector& row) const;
  // Kulhavý's directional forgetting: multiplies the information about Θ'φ by `forgetting_factor`,
  // where `whitened_regressors` is u for that φ. The estimate, and the information about everything
  // independent of Θ'φ, do not change.
  void ApplyDirectionalForgetting(Vector whitened_regressors, double forgetting_factor);
  // Discounts the noise statistics to at most `max_sample_count` degrees of freedom.
  void LimitNoiseSampleCount(double max_sample_count);

  // Both are for the nested model with the first `used_regressor_count` regressors. They require a
  // prior, or data of full rank.
  Matrix ComputeCoefficients(Index used_regressor_count) const;
  Matrix ComputeNoiseCovariance(Index used_regressor_count) const;

  Matrix ComputeCoefficients() const { return ComputeCoefficients(regressor_count()); }
  ArxEstimate ComputeEstimate() const;

  void SerializeState(const std::string& key_prefix, Archive& archive);

 private:
  // Overwrites `rows`, and does not change the sample count.
  void AddRowBlock(Matrix& rows);

  RowMatrix factor_;
  Index output_count_ = 0;
  double sample_count_ = 0;
};

}  // namespace fpd::control
