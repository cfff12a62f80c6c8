#include "server/control/identification/local/local_model_fit.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "server/control/identification/local/behavior_policy_estimation.h"
#include "server/control/identification/local/cross_validation_selector.h"
#include "server/control/identification/local/local_model_placement.h"
#include "server/control/identification/local/local_residual_regression.h"
#include "server/control/identification/local/periodic_signal_detection.h"
#include "server/control/identification/local/polynomial_regression.h"
#include "server/control/identification/local/subsampling.h"
#include "server/control/identification/local/transition_outliers.h"

namespace fpd::control {
namespace {

constexpr Index kValidationSampleCount = 400;
constexpr double kMaxRecentTransitionCount = 8192;
// Below this relative error, the metric is not optimized.
constexpr double kRelativeErrorTolerance = 0.0025;
constexpr double kMinMetricWeight = 0.15;
// σ / (E √|e|)² for a Gaussian error e with standard deviation σ.
constexpr double kGaussianConsistencyFactor = 1.48;
// As a fraction of an output's standard deviation.
constexpr double kErrorFloorFraction = 1e-6;

struct TrainingSet {
  TransitionTable transitions;
  std::vector<PeriodicSignal> periodic_signals;
};

// Removes outliers and equalizes the density. With forgetting, the transitions of the last three
// time constants are exempt from subsampling.
TrainingSet PrepareTrainingSet(const TransitionIndex& index, double forgetting) {
  const RegressorLayout& layout = index.layout();
  const auto recent_count = static_cast<int64_t>(
      forgetting < 1 ? std::min(3 / (1 - forgetting), kMaxRecentTransitionCount) : 0);
  TransitionTable inliers = RemoveRangeOutliers(index.SampleTransitions(recent_count), layout);
  std::vector<PeriodicSignal> periodic_signals;
  // With lags, the jumps also occur between the regressors, where they cannot be unwrapped.
  if (layout.lag_count() == 1) periodic_signals = UnwrapPeriodicSignals(inliers);
  IndexList recent_rows = CreateIndexRange(inliers.size());
  std::erase_if(recent_rows, [&](uint32_t row) {
    return inliers.sequence_numbers[row] < index.size() - recent_count;
  });
  IndexList rows;
  std::ranges::set_union(EqualizeDensity(inliers, layout), recent_rows, std::back_inserter(rows));
  return {RemoveResidualOutliers(inliers.SelectRows(rows), layout), std::move(periodic_signals)};
}

// Exponential forgetting, plus 1% of the total weight spread uniformly, so that old transitions
// still determine the model where there are no recent ones.
Vector ComputeRecencyWeights(const TransitionTable& transitions, double forgetting) {
  Vector weights = Vector::Ones(transitions.size());
  if (forgetting == 1) return weights;
  const uint32_t last_sequence_number = std::ranges::max(transitions.sequence_numbers);
  for (Index i = 0; i < transitions.size(); ++i) {
    weights[i] = std::pow(forgetting, last_sequence_number - transitions.sequence_numbers[i]);
  }
  return weights.array() + 0.01 * weights.mean();
}

// Systematic sampling with probability proportional to weight.
IndexList SelectValidationRows(const Vector& weights) {
  const double spacing = weights.sum() / kValidationSampleCount;
  IndexList rows;
  double accumulated_weight = 0;
  for (Index i = 0; i < weights.size(); ++i) {
    accumulated_weight += weights[i];
    if (accumulated_weight < spacing) continue;
    rows.push_back(i);
    accumulated_weight = std::fmod(accumulated_weight, spacing);
  }
  return rows;
}

// Weights each coordinate of `standardizer` by the square root of the standard deviation, over
// `rows`, of the global model's standardized derivative along it.
Standardizer ComputeCurvatureMetric(const PolynomialRegression& global_model,
                                    const TransitionTable& transitions, const IndexList& rows,
                                    Standardizer standardizer) {
  if (global_model.degree() == 1) return standardizer;
  const Vector inverse_increment_scale =
      Standardizer::FitMoments(transitions.increments).inverse_scale;
  RowMatrix sum = RowMatrix::Zero(transitions.increments.cols(), transitions.stages.cols());
  RowMatrix sum_of_squares = sum;
  Vector increment;
  RowMatrix jacobian;
  for (const uint32_t row : rows) {
    global_model.EvaluatePolynomial(&transitions.stages(row, 0), increment, jacobian);
    jacobian = inverse_increment_scale.asDiagonal() * jacobian *
               standardizer.inverse_scale.cwiseInverse().asDiagonal();
    sum += jacobian;
    sum_of_squares += jacobian.cwiseAbs2();
  }
  const Vector variation = (sum_of_squares - sum.cwiseAbs2() / rows.size()).colwise().sum();
  const Vector weights = (variation.array().max(0) + 1e-12).pow(0.25);
  standardizer.inverse_scale.array() *=
      (weights / weights.maxCoeff()).array().max(kMinMetricWeight);
  return standardizer;
}

// Returns the geometric mean over the outputs of the error divided by the standard deviation of the
// increments. The offset keeps one exactly predicted output from forcing the mean to zero.
double ComputeRelativeError(const ModelCandidate& candidate, const TransitionTable& transitions) {
  const Vector relative_errors =
      candidate.errors.cwiseProduct(Standardizer::FitMoments(transitions.increments).inverse_scale);
  return std::exp((relative_errors.array() + 0.01).log().mean()) - 0.01;
}

// Selects the best regression model, and sets the metric, local models and errors of `network`.
void FitLocalModels(const TransitionTable& transitions, const Vector& weights,
                    LocalModelNetwork::Parameters& network) {
  const RowMatrix& stages = transitions.stages;
  const RowMatrix& increments = transitions.increments;
  const Standardizer& standardizer = network.region.standardizer;
  // With a prior Jacobian of -I for the increments, a deviation from the data manifold decays in
  // one step; with zero it would persist.
  PolynomialRegression::Options options{
      .error_floor =
          kErrorFloorFraction * standardizer.inverse_scale.head(increments.cols()).cwiseInverse(),
      .prior_jacobian = -Matrix::Identity(increments.cols(), stages.cols())};
  const PolynomialRegression polynomial(stages, increments, weights, options);
  const IndexList validation_rows = SelectValidationRows(weights);
  network.metric = ComputeCurvatureMetric(polynomial, transitions, validation_rows, standardizer);
  LocalResidualRegression local_regression(transitions, weights, network.metric);
  CrossValidationSelector selector(local_regression, validation_rows, options.error_floor,
                                   polynomial);
  selector.TryLocalCorrections(polynomial);

  std::optional<PolynomialRegression> reweighted_polynomial;
  if (selector.best_candidate().neighbor_count > 0 &&
      ComputeRelativeError(selector.best_candidate(), transitions) > kRelativeErrorTolerance) {
    selector.OptimizeMetric();
    // The interpolation must also resolve the curvature of the global model, so the network's
    // metric follows the optimized one only within a bounded ratio.
    const Vector ratios =
        local_regression.metric().inverse_scale.cwiseQuotient(network.metric.inverse_scale);
    network.metric.inverse_scale.array() *= (ratios / ratios.maxCoeff()).array().max(0.3);
    // If no polynomial fits everywhere, the regions with large errors bias it in all the others.
    selector.TryLocalCorrections(reweighted_polynomial.emplace(
        stages, increments, local_regression.ComputeInverseVarianceWeights(polynomial), options));
  }
  std::optional<PolynomialRegression> affine;
  if (polynomial.degree() > 1) {
    options.max_degree = 1;
    selector.TryLocalCorrections(affine.emplace(stages, increments, weights, options));
  }

  const ModelCandidate& best = selector.best_candidate();
  PlaceLocalModels(transitions, best, local_regression, network);
  network.relative_error = ComputeRelativeError(best, transitions);
  network.noise_standard_deviation = kGaussianConsistencyFactor * best.errors;
}

}  // namespace

std::shared_ptr<const LocalModelNetwork> FitLocalModelNetwork(const TransitionIndex& index,
                                                              double forgetting) {
  const RegressorLayout& layout = index.layout();
  const Index min_transition_count = 2 * layout.stage_size() + 4;
  if (index.size() < min_transition_count) return nullptr;
  auto [transitions, periodic_signals] = PrepareTrainingSet(index, forgetting);
  if (transitions.size() < min_transition_count) return nullptr;

  LocalModelNetwork::Parameters network{
      .layout = layout,
      .region = {.standardizer = Standardizer::FitMoments(transitions.stages),
                 .min = transitions.stages.colwise().minCoeff(),
                 .max = transitions.stages.colwise().maxCoeff(),
                 .periodic_signals = std::move(periodic_signals)},
      .has_divergent_episode = index.HasDivergentEpisode()};
  FitLocalModels(transitions, ComputeRecencyWeights(transitions, forgetting), network);
  if (!network.jacobians.allFinite() || !network.region.sample_increments.allFinite()) {
    return nullptr;
  }
  network.behavior_policy = EstimateBehaviorPolicy(transitions, layout, network.is_linear);
  return std::make_shared<const LocalModelNetwork>(std::move(network));
}

}  // namespace fpd::control
