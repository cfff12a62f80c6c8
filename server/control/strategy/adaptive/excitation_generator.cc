#include "server/control/strategy/adaptive/excitation_generator.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/model/arx_model.h"
#include "server/control/problem/action_limits.h"
#include "server/control/problem/sampler.h"

namespace fpd::control {
namespace {

// Returns the largest Wald statistic (χ²) among an action's coefficients at each lag and their sum
// over all lags. The sum detects the gain of a slow plant.
double ComputeWaldStatistic(const SignalDimensions& signals, const ArxEstimate& estimate,
                            const Matrix& noise_precision, Index action_index) {
  const auto compute_chi_squared = [&](const Vector& coefficients, const Vector& factor_row) {
    return ApplyCongruence(coefficients.transpose(), noise_precision).value() /
           factor_row.squaredNorm();
  };
  Vector coefficient_sum = Vector::Zero(signals.output_count);
  Vector factor_row_sum = Vector::Zero(estimate.covariance_factor.cols());
  double max_statistic = 0;
  for (Index j = 1 + signals.output_count + action_index; j < factor_row_sum.size();
       j += GetSampleSize(signals)) {
    const Vector coefficients = estimate.coefficients.row(j);
    const Vector factor_row = estimate.covariance_factor.row(j);
    max_statistic = std::max(max_statistic, compute_chi_squared(coefficients, factor_row));
    coefficient_sum += coefficients;
    factor_row_sum += factor_row;
  }
  return std::max(max_statistic, compute_chi_squared(coefficient_sum, factor_row_sum));
}

// Returns the variance of an action's first-lag coefficients, per unit of noise variance. Its
// inverse is the excitation energy: the action's sum of squares that no other regressor explains.
double ComputeGainVariance(const SignalDimensions& signals, const ArxEstimate& estimate,
                           Index action_index) {
  return estimate.covariance_factor.row(1 + signals.output_count + action_index).squaredNorm();
}

// Returns a pseudorandom signal on eight levels, with zero mean and unit variance.
double SampleDither(uint64_t seed, Index action_index, int64_t step) {
  const Sampler sampler(seed + (static_cast<uint64_t>(action_index) << 48));
  const Index level = sampler.SampleCategorical(step, Vector::Constant(8, 1.0 / 8));
  return (static_cast<double>(level) - 3.5) / std::sqrt(5.25);
}

}  // namespace

Vector ComputeActionScales(const Ideal& ideal, const ActionLimits& limits) {
  const Vector ideal_std = ideal.action.precision.diagonal().cwiseSqrt().cwiseInverse();
  Vector scales = ideal_std.cwiseMin((limits.max - limits.min) / 2);
  for (Index i = 0; i < scales.size(); ++i) {
    if (scales[i] == 0) scales[i] = ideal_std[i];  // The action's limits are equal.
  }
  return scales;
}

ExcitationGenerator::ExcitationGenerator(const StrategyConfig& config)
    : signals_(config.signals),
      options_(config.options),
      has_model_(config.dynamics != nullptr),
      action_scales_(ComputeActionScales(config.ideal, config.limits)),
      identification_variances_(Vector::Zero(action_scales_.size())) {}

void ExcitationGenerator::RecordAction(const Vector& applied_action) {
  step_test_.RecordAction(applied_action);
  ++step_count_;
  unidentified_step_count_ = HasUnidentifiedGain() ? unidentified_step_count_ + 1 : 0;
}

// The variance starts small and grows in proportion to the excitation energy, until the gain is
// significant or the energy budget is exhausted.
void ExcitationGenerator::TestGainSignificance(const RecursiveArxEstimator& estimator) {
  constexpr double kVarianceGrowthRate = 0.15;
  constexpr double kEnergyBudgetSteps = 100;  // At the maximum variance.
  if (has_model_) return;
  const ArxEstimate& estimate = estimator.estimate();
  identification_variances_ = (kInitialExcitationFraction * action_scales_).cwiseAbs2();
  if (estimator.step_count() < kMinStepsForInference || !estimate.has_covariance()) return;
  const std::optional<Matrix> noise_precision = InvertPositiveDefinite(estimate.noise_covariance);
  // A gain of the wrong sign keeps the action saturated, which ends identification. A setpoint that
  // stays unreachable therefore raises the critical value and the budget.
  const bool is_saturated = unreachable_step_count_ > kInitialPhaseSteps;
  const double critical_value =
      (is_saturated ? 5.0 : 1.0) * static_cast<double>(12 + 2 * signals_.output_count);
  all_gains_significant_ = noise_precision.has_value();
  for (Index i = 0; noise_precision && i < action_scales_.size(); ++i) {
    const double energy = 1 / ComputeGainVariance(signals_, estimate, i);
    const double max_variance = action_scales_[i] * action_scales_[i];
    const double statistic = ComputeWaldStatistic(signals_, estimate, *noise_precision, i);
    all_gains_significant_ &= statistic > 3 * critical_value;
    const bool is_budget_exhausted =
        energy > (is_saturated ? 10 : 1) * kEnergyBudgetSteps * max_variance;
    double& variance = identification_variances_[i];
    variance = statistic > critical_value || is_budget_exhausted
                   ? 0
                   : std::clamp(kVarianceGrowthRate * energy, variance, max_variance);
  }
}

// Under a fixed rule, B is identifiable only through the rule's own variance Q. The action is
// therefore excited until the cost of the uncertainty in B is small relative to the cost of the
// noise. Excitation with variance v costs v / 2Q per step.
double ExcitationGenerator::ComputeRefinementVariance(const RecursiveArxEstimator& estimator,
                                                      const CautiousPlanner& planner,
                                                      Index action_index,
                                                      double rule_variance) const {
  constexpr double kCostTolerance = 0.012;  // The uncertainty's cost, relative to the noise's.
  constexpr Index kRampSteps = 600;  // The budget rises slowly, as startup is already costly.
  const double noise_cost = planner.noise_cost();
  if (!planner.has_design() || noise_cost == 0) return 0;
  // A session with mean actions gets less excitation, unless the plant has changed.
  const bool prefers_accuracy = options_.sample || estimator.is_reidentifying();
  // The sensitivity comes from a model that may be wrong, so it has a lower bound.
  const double sensitivity = std::max(planner.gain_error_sensitivity(),
                                      prefers_accuracy ? 3 * noise_cost * noise_cost : 0);
  const double uncertainty_cost = rule_variance * sensitivity *
                                  ComputeGainVariance(signals_, estimator.estimate(), action_index);
  // With several lags, the variance of one coefficient overstates that of the total gain.
  double tolerance = kCostTolerance * (prefers_accuracy ? 1 : 4) * estimator.lag_count();
  // Information gained soon after a change reduces the cost for longest.
  if (options_.sample && estimator.is_reidentifying() &&
      estimator.segment_step_count() < kRampSteps) {
    tolerance /= 4;
  }
  if (uncertainty_cost < tolerance * noise_cost) return 0;
  const double ramp =
      std::clamp(std::pow(static_cast<double>(step_count_) / kRampSteps, 2), 0.1, 1.0);
  const double budget = estimator.is_reidentifying() ? 1.5 : ramp;  // Relative to the noise's cost.
  return std::min(budget * noise_cost * rule_variance,
                  action_scales_[action_index] * action_scales_[action_index]);
}

bool ExcitationGenerator::ApplyStepTest(const RecursiveArxEstimator& estimator,
                                        const ActionLimits& limits, Vector& action) const {
  if (has_model_ || estimator.step_count() > step_count_ + kWarmupSteps) return false;
  for (Index i = 0; i < action.size(); ++i) {
    const Index stalled_step_count =
        identification_variances_[i] > 0 ? unidentified_step_count_ : unreachable_step_count_;
    if (stalled_step_count <= kInitialPhaseSteps) continue;
    // One action at a time, as simultaneous steps would be collinear.
    if (const std::optional<double> level = step_test_.SelectLevel(limits, i, action_scales_[i])) {
      action[i] = *level;
      return true;
    }
  }
  return false;
}

double ExcitationGenerator::ApplyExcitation(const RecursiveArxEstimator& estimator,
                                            const CautiousPlanner& planner,
                                            const DecisionContext& context,
                                            const Vector& nominal_action, Policy& policy) const {
  const ActionLimits& limits = context.limits;
  double max_relative_std = 0;
  for (Index i = 0; i < action_scales_.size(); ++i) {
    double& rule_variance = policy.rule.covariance(i, i);
    // A saturated action cannot be excited. Only an unidentified gain justifies a back-off from the
    // limits.
    const double backoff =
        std::min(std::sqrt(identification_variances_[i]), (limits.max[i] - limits.min[i]) / 2);
    double mean =
        std::min(std::max(nominal_action[i], limits.min[i] + backoff), limits.max[i] - backoff);

    const double variance =
        std::max(identification_variances_[i],
                 ComputeRefinementVariance(estimator, planner, i, rule_variance));
    max_relative_std = std::max(max_relative_std, std::sqrt(variance) / action_scales_[i]);
    if (options_.sample) {
      rule_variance = std::max(rule_variance, variance);
    } else if (variance > 0) {
      const double max_amplitude = std::min(mean - limits.min[i], limits.max[i] - mean);
      const double dither = std::sqrt(variance) * SampleDither(options_.seed, i, context.step);
      mean += std::min(std::max(dither, -max_amplitude), max_amplitude);
    }
    if (mean == policy.mean[i]) continue;
    const Interval feasible = GetFeasibleInterval(limits, context.previous_action, i);
    mean = std::clamp(mean, feasible.lower, feasible.upper);
    policy.rule.offset[i] += mean - policy.mean[i];
    policy.mean[i] = mean;
  }
  return max_relative_std;
}

void ExcitationGenerator::SerializeState(Archive& archive) {
  archive.SerializeField("explorer.scales", action_scales_);
  archive.SerializeField("explorer.search", identification_variances_);
  step_test_.SerializeState(archive);
  archive.SerializeField("explorer.assured", all_gains_significant_);
  archive.SerializeField("explorer.searched", unidentified_step_count_);
  archive.SerializeField("explorer.steps", step_count_);
  archive.SerializeField("explorer.thwarted", unreachable_step_count_);
}

}  // namespace fpd::control
