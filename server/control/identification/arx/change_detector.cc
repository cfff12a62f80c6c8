#include "server/control/identification/arx/change_detector.h"

#include <algorithm>
#include <cmath>

namespace fpd::control {
namespace {

// A CUSUM of log-likelihood ratios with threshold h gives a false alarm about every exp(h) steps.
constexpr double kJumpThreshold = 20;
constexpr double kDriftThreshold = 15;
constexpr double kMaxJumpIncrement = 6;  // Three outliers therefore stay below kJumpThreshold.
constexpr double kDriftWindowSteps = 128;

}  // namespace

void ChangeDetector::Cusum::AddLogLikelihoodRatio(double log_likelihood_ratio) {
  statistic = std::max(statistic + log_likelihood_ratio, 0.0);
  steps_since_zero = statistic > 0 ? steps_since_zero + 1 : 0;
}

// Projects the residuals onto the direction that `cross_correlation_` predicts. That direction
// depends only on the past, so without a change the result is standard normal for any excitation.
double ChangeDetector::ComputeDriftStatistic(const Vector& regressors, const Vector& residuals) {
  if (cross_correlation_.rows() != regressors.size()) {
    cross_correlation_.setZero(regressors.size(), residuals.size());
  }
  double dot_product = 0;
  double squared_norm = 0;
  for (Index i = 0; i < residuals.size(); ++i) {
    const double predicted = cross_correlation_.col(i).dot(regressors);
    dot_product += predicted * residuals[i];
    squared_norm += predicted * predicted;
    cross_correlation_.col(i) =
        (1 - 1 / kDriftWindowSteps) * cross_correlation_.col(i) + residuals[i] * regressors;
  }
  return squared_norm > 0 ? dot_product / std::sqrt(squared_norm) : 0;
}

ChangeDetector::ResidualClass ChangeDetector::ClassifyResidual(const Vector& regressors,
                                                               const Vector& residuals,
                                                               double noise_sample_count,
                                                               int lag_count) {
  const auto n = static_cast<double>(residuals.size());
  // The divisor corrects for the heavier tails under an estimated noise variance.
  const double chi_squared = residuals.squaredNorm() / (1 + 2 * n / noise_sample_count);
  const bool is_outlier = !(chi_squared < 33 + 3 * n);  // Also true for NaN.
  if (contaminated_step_count_ > 0) {
    --contaminated_step_count_;
    ++jump_.steps_since_zero;
    return ResidualClass::kOutlier;
  }
  if (is_outlier) {
    if (jump_.statistic < kMaxJumpIncrement / 2) contaminated_step_count_ = lag_count;
    jump_.AddLogLikelihoodRatio(kMaxJumpIncrement);
  } else {
    // The alternative hypotheses are a doubled standard deviation, and a drift statistic with mean
    // 0.6.
    jump_.AddLogLikelihoodRatio(std::min(0.375 * chi_squared - n * std::log(2), kMaxJumpIncrement));
    drift_.AddLogLikelihoodRatio(
        0.6 * (std::min(ComputeDriftStatistic(regressors, residuals), 3.0) - 0.3));
  }
  if (jump_.statistic > kJumpThreshold || drift_.statistic > kDriftThreshold) {
    return ResidualClass::kChange;
  }
  return is_outlier ? ResidualClass::kOutlier : ResidualClass::kNormal;
}

Index ChangeDetector::GetStepsSinceChange() const {
  return jump_.statistic > kJumpThreshold ? jump_.steps_since_zero : drift_.steps_since_zero;
}

bool ChangeDetector::IsChangeSuspected() const { return jump_.statistic >= kMaxJumpIncrement; }

void ChangeDetector::SerializeState(Archive& archive) {
  archive.SerializeField("change.jump", jump_.statistic);
  archive.SerializeField("change.jump_age", jump_.steps_since_zero);
  archive.SerializeField("change.drift", drift_.statistic);
  archive.SerializeField("change.drift_age", drift_.steps_since_zero);
  archive.SerializeField("change.trend", cross_correlation_);
  archive.SerializeField("change.tainted", contaminated_step_count_);
}

}  // namespace fpd::control
