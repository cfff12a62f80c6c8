#include "server/control/identification/arx/outlier_removal.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

#include "server/control/identification/arx/series_statistics.h"
#include "server/control/math/quantile.h"

namespace fpd::control {
namespace {

constexpr double kJumpRatio = 8;         // Of an increment to the typical increment.
constexpr Index kMaxBurstLength = 16;    // Of consecutive outliers that are not a stuck value.
constexpr int kMinIncrementCount = 8;    // To estimate the typical increment.
constexpr double kMaxMagnitude = 1e100;  // Sums of squares of larger values could overflow.

// Returns the 0.9 quantile, or a lower one that excludes the two largest values. Reorders them.
double ComputeTypicalMagnitude(std::vector<double>& magnitudes) {
  const auto count = static_cast<double>(magnitudes.size());
  return ComputeQuantile(magnitudes, std::min(0.9, 1 - 2.0 / (count - 1)));
}

// Returns the absolute change in `signal` from sample `t` - 1 to `t`, or zero if it is unknown.
double GetAbsoluteIncrement(const SampleSeries& series, Index t, Index signal) {
  const bool is_known = series.GetAvailableLagCount(t) > 0 &&
                        (signal < series.signals().output_count || series.HasSuccessor(t));
  return is_known ? std::abs(series.samples()(t, signal) - series.samples()(t - 1, signal)) : 0;
}

struct IncrementScale {
  double typical = 0;
  double resolution = 0;  // The quantization step or the deadband, if the signal has one.
};

IncrementScale EstimateIncrementScale(const SampleSeries& series, Index signal) {
  std::vector<double> increments;
  for (Index t = 1; t < series.size(); ++t) {
    if (series.GetAvailableLagCount(t) > 0) {
      increments.push_back(GetAbsoluteIncrement(series, t, signal));
    }
  }
  if (increments.size() < kMinIncrementCount) return {};
  const double typical = ComputeTypicalMagnitude(increments);
  const size_t zero_count = std::erase(increments, 0.0);
  if (increments.empty()) return {};
  const bool is_mostly_constant = zero_count > increments.size();
  return {.typical = typical,
          .resolution = ComputeQuantile(increments, is_mostly_constant ? 0.5 : 0)};
}

// Returns the first valid sample after `output` jumped at sample `t`, or `t` for a level shift.
Index FindJumpEnd(const SampleSeries& series, Index t, Index output) {
  const auto values = series.samples().col(output);
  const auto is_contiguous = [&](Index sample) {
    return sample < series.size() && series.GetAvailableLagCount(sample) > 0;
  };
  const double jump = std::abs(values[t] - values[t - 1]);
  Index end = t + 1;
  while (is_contiguous(end) && values[end] == values[t]) ++end;
  if (end > t + 1) return end;
  for (; end < t + kMaxBurstLength && is_contiguous(end); ++end) {
    if (std::abs(values[end] - values[t - 1]) < jump / kJumpRatio) return end;
  }
  return t;
}

// Removes the transitions that end at the samples in [first, last].
void RemoveTransitions(SampleSeries& series, Index first, Index last) {
  for (Index t = first; t <= std::min(last, series.size() - 1); ++t) series.MarkDiscontinuity(t);
}

// Returns whether it removed any.
bool RemoveResidualOutliers(SampleSeries& series, int lag_count, Index start,
                            const Matrix& coefficients) {
  constexpr double kOutlierRatio = 4;  // To the typical residual: 6.6 standard deviations.
  const Matrix residuals =
      ComputeResiduals(series.CopyRange(start - lag_count), coefficients).cwiseAbs();
  std::vector<Index> sample_indices;  // Of the columns of `residuals`.
  for (Index t = start; t < series.size(); ++t) {
    if (series.GetAvailableLagCount(t) >= lag_count) sample_indices.push_back(t);
  }

  bool has_removed = false;
  std::vector<double> reordered;
  for (Index output = 0; output < residuals.rows(); ++output) {
    const Vector magnitudes = residuals.row(output);
    reordered.assign(magnitudes.begin(), magnitudes.end());
    const double residual_bound = kOutlierRatio * ComputeTypicalMagnitude(reordered);
    if (magnitudes.maxCoeff() <= residual_bound) continue;
    const IncrementScale scale = EstimateIncrementScale(series, output);
    const double threshold = std::max({residual_bound, scale.typical / 4, 3 * scale.resolution});
    for (Index k = 0; k < magnitudes.size(); ++k) {
      // A large increment of which the model predicts over half is informative, not an outlier.
      const Index t = sample_indices[k];
      if (magnitudes[k] > threshold && series.GetAvailableLagCount(t) >= lag_count &&
          magnitudes[k] > 0.5 * GetAbsoluteIncrement(series, t, output)) {
        RemoveTransitions(series, t, t + 1);
        has_removed = true;
      }
    }
  }
  return has_removed;
}

// Returns, for each signal of a sample, the absolute increment above which it jumps.
Vector ComputeJumpThresholds(const SampleSeries& series) {
  Vector thresholds(series.sample_size());
  for (Index signal = 0; signal < thresholds.size(); ++signal) {
    // Every change of a mostly constant input is a jump, but an output may have quantization noise.
    const auto [typical, resolution] = EstimateIncrementScale(series, signal);
    const bool is_output = signal < series.signals().output_count;
    thresholds[signal] = kJumpRatio * (is_output ? std::max(typical, resolution) : typical);
  }
  return thresholds;
}

}  // namespace

void RemoveJumpOutliers(SampleSeries& series) {
  for (Index t = 0; t < series.size(); ++t) {
    if (series.samples().row(t).cwiseAbs().maxCoeff() > kMaxMagnitude) {
      RemoveTransitions(series, t, t + 1);
    }
  }
  if (series.CountTransitions() < kMinIncrementCount) return;
  const Index n = series.signals().output_count;
  const Vector thresholds = ComputeJumpThresholds(series);

  Index explained_until = 0;  // The last sample at which an input's jump explains an output's.
  for (Index t = 1; t < series.size(); ++t) {
    for (Index output = 0; output < n && t > explained_until; ++output) {
      const double increment = GetAbsoluteIncrement(series, t, output);
      if (increment <= thresholds[output]) continue;
      // In a transient, the neighboring increments are large too.
      const Index neighbor =
          series.GetAvailableLagCount(t) > 1 ? t - 1 : std::min(t + 2, series.size() - 1);
      if (increment > kJumpRatio * GetAbsoluteIncrement(series, neighbor, output)) {
        RemoveTransitions(series, t, FindJumpEnd(series, t, output));
      }
    }
    for (Index input = n; input < thresholds.size(); ++input) {
      if (GetAbsoluteIncrement(series, t, input) > thresholds[input]) {
        explained_until = t + kMaxLagCount;
      }
    }
  }
}

ArxPosterior FitWithoutOutliers(SampleSeries& series, int lag_count, const ArxPrior& prior,
                                Index start) {
  constexpr int kMaxIterations = 3;
  constexpr double kMinSampleCount = 20;  // To identify outliers.
  for (int iteration = 1;; ++iteration) {
    const GaussInverseWishartStatistics data(series, lag_count, start);
    ArxPosterior posterior = MaximizeMarginalLikelihood(prior, data);
    if (iteration == kMaxIterations || data.sample_count() < kMinSampleCount ||
        !RemoveResidualOutliers(series, lag_count, start,
                                posterior.statistics.ComputeCoefficients())) {
      return posterior;
    }
  }
}

}  // namespace fpd::control
