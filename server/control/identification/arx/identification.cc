#include "server/control/identification/arx/identification.h"

#include <cmath>
#include <complex>
#include <limits>

#include "proto/support/status.h"
#include "server/control/identification/arx/gauss_inverse_wishart.h"
#include "server/control/identification/arx/lag_selection.h"
#include "server/control/identification/arx/outlier_removal.h"
#include "server/control/identification/arx/prior.h"
#include "server/control/identification/arx/sample_series.h"
#include "server/control/identification/arx/series_statistics.h"
#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/model/arx_model.h"

namespace fpd::control {
namespace {

constexpr Index kMinUsableStepCount = 8;

// Returns the final exponentially weighted mean of `residuals`. Its decay rate is the one that best
// predicts the mean of the next tenth of the series; without drift, that rate is zero.
double EstimateFinalBias(const Vector& residuals) {
  const Index count = residuals.size();
  const Index window_size = count / 10;
  if (window_size < 10) return 0;
  double bias = 0;
  double min_squared_error = std::numeric_limits<double>::infinity();
  for (const double decay_rate : {0.0, 2.0, 4.0, 8.0}) {  // Per length of the series.
    const double forgetting_factor = 1 - decay_rate / count;
    double weighted_sum = 0;
    double total_weight = 0;
    double window_sum = residuals.head(window_size).sum();
    double squared_error = 0;
    for (Index t = 0; t < count; ++t) {
      weighted_sum = forgetting_factor * weighted_sum + residuals[t];
      total_weight = forgetting_factor * total_weight + 1;
      if (t + window_size >= count) continue;
      window_sum += residuals[t + window_size] - residuals[t];
      if (t < window_size) continue;
      squared_error += std::pow(window_sum / window_size - weighted_sum / total_weight, 2);
    }
    if (squared_error < min_squared_error) {
      min_squared_error = squared_error;
      bias = weighted_sum / total_weight;
    }
  }
  return bias;
}

// Ambient conditions drift and the model is used after the log ends, so the intercept is corrected
// to its value at the end of `series`.
ArxEstimate FitWithFinalIntercept(SampleSeries& series, int lag_count) {
  ArxEstimate estimate = FitWithoutOutliers(series, lag_count, SelectPrior(series, lag_count))
                             .statistics.ComputeEstimate();
  const Matrix residuals = ComputeResiduals(series, estimate.coefficients);
  for (Index i = 0; i < residuals.rows(); ++i) {
    estimate.coefficients(0, i) += EstimateFinalBias(residuals.row(i));
  }
  return estimate;
}

std::optional<ValidationErrors> ValidateOnSecondHalf(const SampleSeries& series,
                                                     std::optional<int> requested_lag_count) {
  const Index midpoint = series.size() / 2;
  SampleSeries training = series.CopyRange(0, midpoint);
  const int lag_count =
      requested_lag_count ? *requested_lag_count : SelectLagCounts(training).for_simulation;
  const SampleSeries validation = series.CopyRange(midpoint - lag_count);
  const auto row_count = static_cast<double>(validation.CountRegressionRows(lag_count));
  if (training.CountRegressionRows(lag_count) < kMinUsableStepCount || row_count == 0) {
    return std::nullopt;
  }
  const Matrix coefficients = FitWithFinalIntercept(training, lag_count).coefficients;

  const Index n = series.signals().output_count;
  Vector squared_errors = Vector::Zero(n);
  AccumulateSimulationErrors(validation, lag_count, coefficients, squared_errors);
  for (double& squared_error : squared_errors) {
    if (std::isnan(squared_error)) squared_error = std::numeric_limits<double>::infinity();
  }
  const SampleSeries second_half = series.CopyRange(midpoint - 1);
  return ValidationErrors{
      .one_step = (ComputeResiduals(validation, coefficients).rowwise().squaredNorm() / row_count)
                      .cwiseSqrt(),
      .free_run = (squared_errors / row_count).cwiseSqrt(),
      .persistence = ComputeIncrementRms(second_half),
      .output_std = ComputeSignalStd(second_half).head(n)};
}

// With the coefficients summed over the lags,  G = (I - A)⁻¹ B.  The standard errors follow by the
// delta method: a column of G changes by (I - A)⁻¹ dΘ'φ, where φ is its steady-state regressor.
SteadyStateGains ComputeSteadyStateGains(const SignalDimensions& signals,
                                         const ArxEstimate& estimate) {
  const Index n = signals.output_count;
  const Index sample_size = GetSampleSize(signals);
  const Index input_count = sample_size - n;
  Matrix coefficient_sum = Matrix::Zero(sample_size, n);
  Matrix factor_sum = Matrix::Zero(sample_size, estimate.covariance_factor.cols());
  for (Index j = 1; j < estimate.coefficients.rows(); j += sample_size) {
    coefficient_sum += estimate.coefficients.middleRows(j, sample_size);
    factor_sum += estimate.covariance_factor.middleRows(j, sample_size);
  }
  const Matrix identity = Matrix::Identity(n, n);
  const Matrix inverse =
      SolveLinearSystem(identity - coefficient_sum.topRows(n).transpose(), identity);
  SteadyStateGains gains{
      .values = Multiply(inverse, coefficient_sum.bottomRows(input_count).transpose()),
      .standard_errors = Matrix(n, input_count)};
  const Vector noise_variances = ApplyCongruence(inverse, estimate.noise_covariance).diagonal();
  for (Index j = 0; j < input_count; ++j) {
    const Vector whitened_regressors =
        Multiply(factor_sum.topRows(n).transpose(), gains.values.col(j)) +
        factor_sum.row(n + j).transpose();
    gains.standard_errors.col(j) = whitened_regressors.norm() * noise_variances.cwiseSqrt();
  }
  return gains;
}

// A high-order ARX model has spurious poles that only approximate the noise dynamics. They are
// oscillatory and decay within `lag_count` steps, and are omitted.
std::vector<double> ComputeTimeConstants(const Eigen::VectorXcd& poles, int lag_count) {
  std::vector<double> time_constants;
  for (const std::complex<double>& pole : poles) {
    const double decay_rate = -std::log(std::abs(pole));
    const bool is_spurious =
        lag_count > 3 && decay_rate * lag_count > 1 && std::arg(pole) > decay_rate;
    if (pole.imag() >= 0 && decay_rate > 1e-9 && decay_rate < 10 && !is_spurious) {
      time_constants.push_back(1 / decay_rate);
    }
  }
  return time_constants;
}

// An input is collinear if its variance inflation factor exceeds 10⁶. A negligible prior keeps the
// information matrix invertible.
std::vector<InputExcitation> ClassifyExcitation(const SampleSeries& series, int lag_count,
                                                const Vector& signal_std) {
  GaussInverseWishartStatistics data(series, lag_count);
  const double sample_count = data.sample_count();
  data.AddStatistics(GaussInverseWishartStatistics(
      1e-6 * BuildShrinkagePrior(series, lag_count).statistics.factor(), data.output_count(), 0));
  const Matrix covariance_factor = data.ComputeEstimate().covariance_factor;
  std::vector<InputExcitation> excitation;
  for (Index i = data.output_count(); i < signal_std.size(); ++i) {
    const double unexplained_fraction = 1 / (covariance_factor.row(1 + i).squaredNorm() *
                                             sample_count * signal_std[i] * signal_std[i]);
    if (signal_std[i] == 0) {
      excitation.push_back(InputExcitation::kConstant);
    } else if (unexplained_fraction < 1e-6) {
      excitation.push_back(InputExcitation::kCollinear);
    } else {
      excitation.push_back(InputExcitation::kIndependent);
    }
  }
  return excitation;
}

}  // namespace

absl::StatusOr<IdentificationResult> IdentifyArxModel(const SignalDimensions& signals,
                                                      const std::vector<Episode>& history,
                                                      std::optional<int> lag_count) {
  SampleSeries series(signals, history);
  const Index transition_count = series.CountTransitions();
  RemoveJumpOutliers(series);
  IdentificationResult result{.lag_count =
                                  lag_count ? *lag_count : SelectLagCounts(series).for_simulation};
  const Index usable_step_count = series.CountRegressionRows(result.lag_count);
  if (usable_step_count < kMinUsableStepCount) {
    return MakeFailedPreconditionError(
        "the history has {} usable steps at {} lags, and a model needs at least {}",
        usable_step_count, result.lag_count, kMinUsableStepCount);
  }
  result.validation_errors = ValidateOnSecondHalf(series, lag_count);

  const ArxEstimate estimate = FitWithFinalIntercept(series, result.lag_count);
  result.step_count = series.CountRegressionRows(result.lag_count);
  result.outlier_step_count = transition_count - series.CountTransitions();
  result.coefficients = estimate.coefficients.transpose();
  result.noise_std = estimate.noise_covariance.diagonal().cwiseSqrt();
  result.coefficient_std =
      Multiply(result.noise_std, estimate.covariance_factor.rowwise().norm().transpose());
  result.signal_std = ComputeSignalStd(series);
  result.excitation = ClassifyExcitation(series, result.lag_count, result.signal_std);

  // The input lags in the state only add poles at zero.
  const Index order = result.lag_count * signals.output_count;
  const LinearModel model =
      ConvertArxToStateSpace(signals, estimate.coefficients, estimate.noise_covariance);
  const Eigen::VectorXcd poles = ComputeEigenvalues(model.A.topLeftCorner(order, order));
  result.spectral_radius = std::abs(poles[0]);
  result.time_constants = ComputeTimeConstants(poles, result.lag_count);
  const bool has_integrator = ((poles.array() - 1.0).abs() < 1e-7).any();
  if (!has_integrator) result.gains = ComputeSteadyStateGains(signals, estimate);
  if (result.gains && result.spectral_radius < 1) {
    result.fopdt = FitFopdt(signals, estimate.coefficients, result.gains->values);
  }
  return result;
}

}  // namespace fpd::control
