#include "server/control/identification/arx/lag_selection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>

#include "server/control/identification/arx/empirical_bayes.h"
#include "server/control/identification/arx/gauss_inverse_wishart.h"
#include "server/control/identification/arx/outlier_removal.h"
#include "server/control/identification/arx/prior.h"
#include "server/control/identification/arx/sample_series.h"
#include "server/control/identification/arx/series_statistics.h"
#include "server/control/math/quantile.h"
#include "server/control/model/arx_model.h"

namespace fpd::control {
namespace {

constexpr int kFoldCount = 4;
using FoldStatistics = std::array<GaussInverseWishartStatistics, kFoldCount>;

// Returns the next smaller lag count on a roughly geometric grid.
int DecreaseLagCount(int lag_count) { return lag_count - 1 - lag_count / 8; }

// Returns the largest lag count that leaves half the transitions usable, has at least
// `transitions_per_coefficient`, and keeps the controller design fast.
int ComputeMaxLagCount(const SampleSeries& series, double transitions_per_coefficient = 2) {
  constexpr Index kMaxRegressorCount = 160;
  const Index transition_count = series.CountTransitions();
  const Index regressor_count = std::min(
      kMaxRegressorCount,
      static_cast<Index>(static_cast<double>(transition_count) / transitions_per_coefficient));
  int lag_count =
      static_cast<int>(std::clamp<Index>(regressor_count / series.sample_size(), 1, kMaxLagCount));
  while (lag_count > 1 && 2 * series.CountRegressionRows(lag_count) < transition_count) {
    lag_count = DecreaseLagCount(lag_count);
  }
  return lag_count;
}

// Errors below 0.001 of an output's typical increment, such as the rounding of a log, do not
// justify another lag.
Vector ComputeVarianceFloor(const SampleSeries& series) {
  Vector variance_floor(series.signals().output_count);
  for (Index i = 0; i < variance_floor.size(); ++i) {
    std::vector<double> increments;
    for (Index t = 0; t < series.size(); ++t) {
      if (!series.HasSuccessor(t)) continue;
      increments.push_back(std::abs(series.GetOutputs(t + 1)[i] - series.GetOutputs(t)[i]));
    }
    variance_floor[i] = std::pow(1e-3 * ComputeQuantile(increments, 0.75), 2) + 1e-100;
  }
  return variance_floor;
}

// Returns the smallest lag count whose log evidence is within a tolerance of the maximum.
int SelectByEvidence(const ArxPosterior& posterior, const SignalDimensions& signals,
                     int max_lag_count, const Vector& variance_floor) {
  constexpr double kMinTolerance = 10;              // In nats.
  constexpr double kTolerancePerPrediction = 0.02;  // In nats: 2% of the prediction error.
  std::vector<double> log_evidence;
  for (int lag_count = 1; lag_count <= max_lag_count; ++lag_count) {
    log_evidence.push_back(
        posterior.ComputeLogEvidence(CountRegressors(signals, lag_count), variance_floor));
  }
  const double threshold =
      std::ranges::max(log_evidence) -
      std::max(kMinTolerance, kTolerancePerPrediction * posterior.statistics.sample_count() *
                                  signals.output_count);
  const auto first =
      std::ranges::find_if(log_evidence, [&](double value) { return value >= threshold; });
  return first == log_evidence.end() ? 1 : static_cast<int>(first - log_evidence.begin()) + 1;
}

// Returns short segments of the samples in [begin, end), each preceded by `lag_count` samples that
// initialize a simulation.
std::vector<SampleSeries> ExtractSimulationSegments(const SampleSeries& series, Index begin,
                                                    Index end, int lag_count) {
  constexpr Index kTargetSegmentCount = 48;
  constexpr Index kSimulationHorizon = 64;
  std::vector<SampleSeries> segments;
  const Index stride = std::max<Index>(4, (end - begin) / kTargetSegmentCount);
  for (Index t = begin; t < end; t += stride) {
    while (t < end && series.GetAvailableLagCount(t) < lag_count) ++t;
    if (t == end) break;
    Index segment_end = t + 1;
    while (segment_end < std::min(end, t + kSimulationHorizon) &&
           series.GetAvailableLagCount(segment_end) > 0) {
      ++segment_end;
    }
    segments.push_back(series.CopyRange(t - lag_count, segment_end));
  }
  return segments;
}

// In increasing order.
std::vector<int> ListCandidateLagCounts(int max_lag_count, int prediction_lag_count) {
  std::vector<int> candidates;
  for (int lag_count = max_lag_count; lag_count > 1; lag_count = DecreaseLagCount(lag_count)) {
    candidates.push_back(lag_count);
  }
  if (!std::ranges::contains(candidates, prediction_lag_count)) {
    candidates.push_back(prediction_lag_count);
  }
  std::ranges::sort(candidates);
  return candidates;
}

// Cross-validation on the simulation error: each fold is simulated with the fit to the others.
int SelectBySimulationError(const SampleSeries& series, const FoldStatistics& folds,
                            const GaussInverseWishartStatistics& prior, int max_lag_count,
                            int prediction_lag_count, const Vector& variance_floor) {
  const std::vector<int> candidates = ListCandidateLagCounts(max_lag_count, prediction_lag_count);
  std::vector<Vector> squared_errors(candidates.size(), Vector::Zero(variance_floor.size()));
  double step_count = 0;
  for (int held_out = 0; held_out < kFoldCount; ++held_out) {
    GaussInverseWishartStatistics posterior = prior;
    for (int fold = 0; fold < kFoldCount; ++fold) {
      if (fold != held_out) posterior.AddStatistics(folds[fold]);
    }
    const std::vector<SampleSeries> segments =
        ExtractSimulationSegments(series, held_out * series.size() / kFoldCount,
                                  (held_out + 1) * series.size() / kFoldCount, max_lag_count);
    for (const SampleSeries& segment : segments) {
      step_count += static_cast<double>(segment.size() - max_lag_count);
    }
    for (size_t i = 0; i < candidates.size(); ++i) {
      const Matrix coefficients =
          posterior.ComputeCoefficients(CountRegressors(series.signals(), candidates[i]));
      for (const SampleSeries& segment : segments) {
        AccumulateSimulationErrors(segment, max_lag_count, coefficients, squared_errors[i]);
      }
    }
  }

  const auto compute_loss = [&](const Vector& variances) {
    const double loss = (variances + variance_floor).array().log().mean();
    return std::isnan(loss) ? std::numeric_limits<double>::infinity() : loss;
  };
  std::vector<double> losses;
  losses.reserve(squared_errors.size());
  for (const Vector& sum : squared_errors) losses.push_back(compute_loss(sum / step_count));
  const double min_loss = std::ranges::min(losses);
  // For an unstable plant, no simulation is better than the mean, and their ranking is random.
  if (min_loss >= compute_loss(ComputeSignalStd(series).head(variance_floor.size()).cwiseAbs2())) {
    return prediction_lag_count;
  }
  // More than one lag changes the dimensions of the feedback gain, so 1 has a wider tolerance.
  const double tolerance = prediction_lag_count == 1 ? 0.25 : 0.05;
  for (size_t i = 0;; ++i) {
    if (losses[i] <= min_loss + (candidates[i] == prediction_lag_count ? tolerance : 0.01)) {
      return candidates[i];
    }
  }
}

}  // namespace

bool HasCorrelatedResiduals(const SampleSeries& series, const Matrix& coefficients) {
  constexpr Index kMinRowCount = 200;
  constexpr Index kMaxRowCount = 20'000;
  constexpr double kCriticalValue = 4;  // In standard deviations.
  const Index n = series.signals().output_count;
  const Index sample_size = series.sample_size();
  const int lag_count = CountLags(series.signals(), coefficients);

  // One row for each of the newest transitions: its residuals, and then the inputs at its start.
  Matrix table(std::min(series.size(), kMaxRowCount), sample_size);
  Index row_count = 0;
  Vector row;
  Vector prediction;
  for (Index t = series.size() - table.rows(); t < series.size(); ++t) {
    if (series.GetAvailableLagCount(t) < lag_count) continue;
    series.PredictOutputs(t, coefficients, row, prediction);
    row.segment(1, n) = series.GetOutputs(t) - prediction;
    table.row(row_count++) = row.segment(1, sample_size);
  }
  if (row_count < kMinRowCount) return true;
  for (Index i = 0; i < sample_size; ++i) {
    table.col(i).head(row_count).array() -= table.col(i).head(row_count).mean();
  }

  // Each cross-correlation is a self-normalized sum, so a few large residuals cannot dominate it.
  const Index max_lag_count = ComputeMaxLagCount(series);
  Vector products;
  for (Index shift = 1; shift < max_lag_count; ++shift) {
    for (Index pair = 0; pair < n * sample_size; ++pair) {
      products = table.col(pair % n)
                     .segment(shift, row_count - shift)
                     .cwiseProduct(table.col(pair / n).head(row_count - shift));
      if (std::abs(products.sum()) > kCriticalValue * products.norm()) return true;
    }
  }
  return false;
}

int SelectLagCountOnline(const SampleSeries& series, int current_lag_count) {
  // The log Bayes factors that an increase requires. The one from a single lag is larger, as it
  // changes the dimensions of the feedback gain.
  constexpr double kMinLogBayesFactorFromOne = 7;
  constexpr double kMinLogBayesFactor = 2;
  const auto search_limit = static_cast<int>(std::clamp<Index>(32 / series.sample_size(), 2, 12));
  const int max_lag_count = std::clamp(ComputeMaxLagCount(series, 1.5), current_lag_count,
                                       std::max(search_limit, 2 * current_lag_count));
  if (max_lag_count == 1) return current_lag_count;
  const GaussInverseWishartStatistics data(series, max_lag_count);
  if (data.sample_count() < 4) return current_lag_count;

  // Maximizes the evidence over the prior weight separately for each lag count.
  const ArxPrior prior = BuildShrinkagePrior(series, max_lag_count);
  const Vector variance_floor = ComputeVarianceFloor(series);
  Vector log_evidence = Vector::Constant(max_lag_count, -std::numeric_limits<double>::infinity());
  bool has_improved = true;
  for (double weight = 0.1; has_improved && weight > 1e-12; weight /= 30) {
    const ArxPosterior posterior = ComputePosterior(prior, data, weight, weight / 100);
    has_improved = false;
    for (int lag_count = 1; lag_count <= max_lag_count; ++lag_count) {
      const double value = posterior.ComputeLogEvidence(
          CountRegressors(series.signals(), lag_count), variance_floor);
      has_improved |= value > log_evidence[lag_count - 1];
      log_evidence[lag_count - 1] = std::max(log_evidence[lag_count - 1], value);
    }
  }
  Index best_index = 0;
  const double log_bayes_factor =
      log_evidence.maxCoeff(&best_index) - log_evidence[current_lag_count - 1];
  const int best_lag_count = static_cast<int>(best_index) + 1;
  if (best_lag_count == 1) return 1;
  if (log_bayes_factor <
      (current_lag_count == 1 ? kMinLogBayesFactorFromOne : kMinLogBayesFactor)) {
    return current_lag_count;
  }
  // One extra lag costs little, and the series may be too short to show that it is needed.
  return std::clamp(best_lag_count + 1, current_lag_count, max_lag_count);
}

LagSelection SelectLagCounts(const SampleSeries& series) {
  constexpr double kMaxOperationCount = 4e8;  // Samples × regressors².
  constexpr Index kScreeningSampleCount = 4000;
  constexpr Index kPreferredMaxStateSize = 56;
  constexpr int kOversampledLagCount = 12;
  const SignalDimensions& signals = series.signals();
  const int max_lag_count = ComputeMaxLagCount(series);
  if (max_lag_count == 1) return {};
  // Under feedback, an action summarizes the earlier outputs. Older lags then add little to the
  // one-step prediction although a model without them is strongly biased, so weak evidence for them
  // already leads to the simulation test.
  const bool screening_suggests_lags =
      SelectLagCountOnline(series.CopyRange(series.size() - kScreeningSampleCount), 1) > 1;
  if (!screening_suggests_lags) {
    const ArxPosterior first_order = MaximizeMarginalLikelihood(
        BuildShrinkagePrior(series, 1), GaussInverseWishartStatistics(series, 1));
    if (!HasCorrelatedResiduals(series, first_order.statistics.ComputeCoefficients())) return {};
  }

  const Index p = CountRegressors(signals, max_lag_count);
  const SampleSeries recent =
      series.CopyRange(series.size() - static_cast<Index>(kMaxOperationCount / (p * p)));
  if (recent.CountRegressionRows(max_lag_count) == 0) return {};
  FoldStatistics folds;
  GaussInverseWishartStatistics data(p, signals.output_count);
  for (int fold = 0; fold < kFoldCount; ++fold) {
    const Index begin = fold * recent.size() / kFoldCount;
    const Index end = (fold + 1) * recent.size() / kFoldCount;
    folds[fold] =
        GaussInverseWishartStatistics(recent.CopyRange(begin - max_lag_count, end), max_lag_count);
    data.AddStatistics(folds[fold]);
  }
  ArxPrior prior = BuildShrinkagePrior(recent, max_lag_count);
  prior.hyperprior_strength = 0;
  const ArxPosterior posterior = MaximizeMarginalLikelihood(prior, data);
  const Vector variance_floor = ComputeVarianceFloor(recent);

  // Under a more diffuse prior, no lag count is selected only because it fits the prior's shape.
  const double diffuse_weight = posterior.prior_weight / 64;
  const int for_prediction =
      SelectByEvidence(ComputePosterior(prior, data, diffuse_weight, 1e-4 * diffuse_weight),
                       signals, max_lag_count, variance_floor);
  if (for_prediction == 1 && !screening_suggests_lags) return {};
  const int for_simulation = SelectBySimulationError(recent, folds, posterior.weighted_prior,
                                                     max_lag_count, for_prediction, variance_floor);

  // A plant that needs many lags is slow relative to its sample time. A fit then underestimates its
  // delay, which closed-loop data cannot reveal, so the controller gets a margin.
  const int with_margin =
      for_prediction >= kOversampledLagCount
          ? std::max(for_simulation, std::min(2 * for_prediction, max_lag_count))
          : for_simulation;
  const auto preferred_max = static_cast<int>(kPreferredMaxStateSize / series.sample_size());
  return {.for_prediction = for_prediction,
          .for_simulation = for_simulation,
          .for_control = std::min(with_margin, std::max(for_prediction, preferred_max))};
}

LagSelection SelectLagCounts(const SignalDimensions& signals, const std::vector<Episode>& history) {
  SampleSeries series(signals, history);
  RemoveJumpOutliers(series);
  return SelectLagCounts(series);
}

}  // namespace fpd::control
