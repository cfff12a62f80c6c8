#include "server/control/identification/arx/prior.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/control/identification/arx/series_statistics.h"
#include "server/control/math/dense.h"
#include "server/control/model/arx_model.h"

namespace fpd::control {
namespace {

// Returns the factor of the statistics whose leading block is `precision_factor`, and whose
// estimate is `mean`.
RowMatrix BuildExtendedFactor(const Matrix& precision_factor, const Matrix& mean) {
  const Index p = precision_factor.rows();
  RowMatrix factor = RowMatrix::Zero(p + mean.cols(), p + mean.cols());
  factor.topLeftCorner(p, p) = precision_factor;
  factor.topRightCorner(p, mean.cols()) = Multiply(precision_factor, mean);
  return factor;
}

// Each row penalizes the deviation of one linear combination of coefficients from its prior mean.
// Row 0, for the intercept, is left zero.
Matrix BuildPrecisionFactor(const SampleSeries& series, int lag_count, const Vector& scales) {
  const Index sample_size = series.sample_size();
  const Index p = CountRegressors(series.signals(), lag_count);
  const Vector increment_rms = ComputeIncrementRms(series);
  Matrix factor = Matrix::Zero(p, p);
  for (Index j = 1; j < p; ++j) {
    const Index signal = (j - 1) % sample_size;
    const Index lag = (j - 1) / sample_size;
    if (signal >= series.signals().output_count) {
      factor(j, j) = scales[signal] * (lag + 1) * 0.3;
      continue;
    }
    // The lags of a slow plant's output are nearly collinear, so they are reparameterized as the
    // newest output and its earlier increments. The coefficient of each of those is a sum over this
    // lag and the older ones.
    const double increment = increment_rms[signal] > 0 ? increment_rms[signal] : scales[signal];
    const double scale = lag == 0 ? scales[signal] : lag * increment;
    for (Index older = j; older < p; older += sample_size) factor(j, older) = scale;
  }
  return factor;
}

// Returns `prior` with each input's coefficients following a random walk over the lags, from zero.
// `smoothness` divides the standard deviation of its increments, relative to the standard deviation
// of the newest coefficient in `prior`.
ArxPrior BuildSmoothnessPrior(ArxPrior prior, const SignalDimensions& signals, double smoothness) {
  const RowMatrix& factor = prior.statistics.factor();
  const Index sample_size = GetSampleSize(signals);
  const Index p = prior.statistics.regressor_count();
  const Matrix mean = prior.statistics.ComputeCoefficients();
  GaussInverseWishartStatistics smoothed(p, signals.output_count);
  for (Index j = 0; j < p; ++j) {
    Vector row = factor.row(j);
    if (const Index newest = 1 + (j - 1) % sample_size; j > 0 && newest > signals.output_count) {
      row[j] = smoothness * factor(newest, newest);
      if (j > newest) row[j - sample_size] = -row[j];
      row.tail(signals.output_count) = Multiply(mean.transpose(), row.head(p));
    }
    smoothed.AddRow(row);
  }
  prior.statistics = {smoothed.factor(), signals.output_count, 0};
  return prior;
}

// Returns an AR(1) model of each output about `equilibrium`. Its pole is the output's lag-1
// autocorrelation, but at least 0.5.
Matrix BuildAr1Coefficients(const SampleSeries& series, const Vector& signal_std,
                            const Vector& equilibrium) {
  const Index n = series.signals().output_count;
  const Vector increment_rms = ComputeIncrementRms(series);
  Matrix coefficients = Matrix::Zero(1 + n, n);
  for (Index i = 0; i < n; ++i) {
    const double ratio = signal_std[i] > 0 ? increment_rms[i] / signal_std[i] : 1;
    coefficients(1 + i, i) = std::max(1 - ratio * ratio / 2, 0.5);
    coefficients(0, i) = (1 - coefficients(1 + i, i)) * equilibrium[i];
  }
  return coefficients;
}

}  // namespace

ArxPrior BuildShrinkagePrior(const SampleSeries& series, int lag_count,
                             const PriorSpecification& specification) {
  // Nominal weights, as equivalent sample counts.
  constexpr double kModelWeight = 64;
  constexpr double kAr1Weight = 3;
  constexpr double kEquilibriumWeight = 12;
  const Index n = series.signals().output_count;
  const Vector signal_std = ComputeSignalStd(series);
  const Vector default_scales = specification.signal_scales.size() > 0
                                    ? specification.signal_scales
                                    : Vector::Ones(signal_std.size());

  // An equilibrium far from the data would bias all coefficients. The first sample then replaces
  // it, as most logs start in steady state.
  Index first = 0;
  while (first + 1 < series.size() && !series.HasSuccessor(first)) ++first;
  Vector equilibrium = series.samples().row(first);
  const bool uses_given_equilibrium = specification.equilibrium.size() > 0 &&
                                      ((specification.equilibrium - equilibrium).array().abs() <=
                                       4 * signal_std.cwiseMax(default_scales).array())
                                          .all();
  if (uses_given_equilibrium) equilibrium = specification.equilibrium;

  const bool has_model = specification.coefficients.size() > 0;
  const Vector scales = (signal_std.array() > 0).select(signal_std, default_scales);
  Matrix precision_factor = std::sqrt(has_model ? kModelWeight : kAr1Weight) *
                            BuildPrecisionFactor(series, lag_count, scales);
  const double equilibrium_weight = uses_given_equilibrium ? kEquilibriumWeight : 1;
  precision_factor.row(0) << 1, equilibrium.transpose().replicate(1, lag_count);
  precision_factor.row(0) *= std::sqrt(has_model ? kModelWeight : equilibrium_weight);

  const Matrix leading_mean = has_model ? specification.coefficients
                                        : BuildAr1Coefficients(series, signal_std, equilibrium);
  Matrix mean = Matrix::Zero(precision_factor.rows(), n);
  mean.topRows(leading_mean.rows()) = leading_mean;
  // A short series cannot justify a large weight, which would rule out every effect of the inputs.
  const double max_weight = std::clamp(static_cast<double>(series.size()) / 20, 1.0, 64.0);
  return {.statistics = {BuildExtendedFactor(precision_factor, mean), n, 0},
          .max_weight = max_weight,
          .hyperprior_strength = 3};
}

ArxPrior SelectPrior(const SampleSeries& series, int lag_count,
                     const PriorSpecification& specification) {
  constexpr int kMinLagCountForSmoothing = 4;
  constexpr Index kMaxSampleCount = 4000;
  constexpr double kMinLogEvidenceGain = 1;
  ArxPrior best_prior = BuildShrinkagePrior(series, lag_count, specification);
  if (lag_count < kMinLagCountForSmoothing ||
      series.CountRegressionRows(lag_count) < 4 * best_prior.statistics.regressor_count()) {
    return best_prior;
  }

  const GaussInverseWishartStatistics data(series, lag_count,
                                           std::max<Index>(series.size() - kMaxSampleCount, 0));
  const ArxPrior shrinkage_prior = best_prior;
  double best_log_evidence =
      MaximizeMarginalLikelihood(shrinkage_prior, data).ComputeLogEvidence() + kMinLogEvidenceGain;
  for (const double smoothness : {4, 16, 64}) {
    ArxPrior prior =
        BuildSmoothnessPrior(shrinkage_prior, series.signals(), smoothness * lag_count);
    const double log_evidence = MaximizeMarginalLikelihood(prior, data).ComputeLogEvidence();
    if (log_evidence > best_log_evidence) {
      best_log_evidence = log_evidence;
      best_prior = std::move(prior);
    }
  }
  return best_prior;
}

ArxPrior BuildPriorFromPosterior(const GaussInverseWishartStatistics& posterior) {
  constexpr double kMaxNoiseSampleCount = 5;
  const Index p = posterior.regressor_count();
  const Index n = posterior.output_count();
  // The lower bound keeps an unexcited direction from underflowing over many changes.
  Matrix precision_factor = posterior.factor().topLeftCorner(p, p);
  precision_factor.diagonal() = precision_factor.diagonal().cwiseMax(1e-40);
  RowMatrix factor = BuildExtendedFactor(precision_factor, posterior.ComputeCoefficients());
  factor.bottomRightCorner(n, n) = posterior.factor().bottomRightCorner(n, n);
  ArxPrior prior{.statistics = {std::move(factor), n, posterior.sample_count()},
                 .max_weight = 1,
                 .hyperprior_strength = 0.5};
  prior.statistics.LimitNoiseSampleCount(kMaxNoiseSampleCount);
  return prior;
}

}  // namespace fpd::control
