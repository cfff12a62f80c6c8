#include "server/control/identification/arx/empirical_bayes.h"

#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <utility>

#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

// Maximizes `compute_score` over the geometric grid max_weight, max_weight / ratio, and so on. The
// search stops once the score is kMaxScoreDrop nats below its maximum.
double SearchWeightGrid(double max_weight, double ratio,
                        const std::invocable<double> auto& compute_score) {
  constexpr double kMinWeight = 1e-24;
  constexpr double kMaxScoreDrop = 12;
  double best_weight = max_weight;
  double best_score = -std::numeric_limits<double>::infinity();
  for (double weight = max_weight; weight > kMinWeight; weight /= ratio) {
    const double score = compute_score(weight);
    if (score < best_score - kMaxScoreDrop) break;
    if (score > best_score) {
      best_score = score;
      best_weight = weight;
    }
  }
  return best_weight;
}

}  // namespace

double ArxPosterior::ComputeLogEvidence(Index used_regressor_count,
                                        const Vector& variance_floor) const {
  Matrix noise_covariance = statistics.ComputeNoiseCovariance(used_regressor_count);
  noise_covariance.diagonal() += variance_floor;
  const std::optional<Matrix> noise_factor = FactorCholesky(noise_covariance);
  if (!noise_factor) return -std::numeric_limits<double>::infinity();
  double log_evidence = 0;
  for (Index j = 0; j < used_regressor_count; ++j) {
    log_evidence += statistics.output_count() *
                    std::log(weighted_prior.factor()(j, j) / statistics.factor()(j, j));
  }
  for (Index i = 0; i < noise_covariance.rows(); ++i) {
    log_evidence -= statistics.sample_count() * std::log((*noise_factor)(i, i));
  }
  return log_evidence;
}

double ArxPosterior::ComputeLogEvidence() const {
  return ComputeLogEvidence(statistics.regressor_count(), Vector::Zero(statistics.output_count()));
}

ArxPosterior ComputePosterior(const ArxPrior& prior, const GaussInverseWishartStatistics& data,
                              double prior_weight, double intercept_weight) {
  RowMatrix factor = prior.statistics.factor();
  factor.row(0) *= std::sqrt(intercept_weight) / factor(0, 0);
  factor.middleRows(1, data.regressor_count() - 1) *= std::sqrt(prior_weight);
  ArxPosterior posterior{
      .weighted_prior = {std::move(factor), data.output_count(), prior.statistics.sample_count()},
      .statistics = data,
      .prior_weight = prior_weight};
  posterior.statistics.AddStatistics(posterior.weighted_prior);
  return posterior;
}

// Coordinate search: first the prior weight, with a diffuse intercept, then the intercept's weight.
ArxPosterior MaximizeMarginalLikelihood(const ArxPrior& prior,
                                        const GaussInverseWishartStatistics& data) {
  constexpr double kDiffuseInterceptRatio = 1e-6;
  const Vector zero_floor = Vector::Zero(data.output_count());
  const auto compute_log_evidence = [&](double weight, double intercept_weight) {
    return ComputePosterior(prior, data, weight, intercept_weight)
        .ComputeLogEvidence(data.regressor_count(), zero_floor);
  };
  const double prior_weight = SearchWeightGrid(prior.max_weight, 4, [&](double weight) {
    return compute_log_evidence(weight, kDiffuseInterceptRatio * weight) -
           prior.hyperprior_strength * std::abs(std::log(weight));
  });
  const double nominal_weight = std::pow(prior.statistics.factor()(0, 0), 2);
  const double intercept_weight = SearchWeightGrid(nominal_weight, 16, [&](double weight) {
    return compute_log_evidence(prior_weight, weight) + 0.25 * std::log(weight / nominal_weight);
  });
  return ComputePosterior(prior, data, prior_weight, intercept_weight);
}

}  // namespace fpd::control
