#include "server/control/estimation/disturbance_estimator.h"

#include <algorithm>
#include <cmath>

namespace fpd::control {
namespace {

constexpr int kWindowCount = 3;
constexpr double kWindowRatio = 8;
constexpr double kSignificanceThreshold = 4.5;
constexpr double kSignificantRunLength = 16;  // By chance, once in 65,000 steps.
constexpr double kMaxGainDivisor = 32;
constexpr double kOutlierThreshold = 6;
constexpr double kLevelShiftRunLength = 3;

// Returns the signed length of the run of equal signs, after one more value.
double ExtendSignedRun(double run_length, double value) {
  return value == 0 ? 0 : (run_length * value > 0 ? run_length : 0) + std::copysign(1, value);
}

}  // namespace

DisturbanceEstimator::DisturbanceEstimator(Index output_count)
    : estimate_(Vector::Zero(output_count)),
      gain_(estimate_),
      sample_count_(estimate_),
      run_length_(estimate_),
      outlier_run_length_(estimate_),
      oscillation_peak_(estimate_),
      previous_peak_(estimate_),
      gain_divisor_(Vector::Ones(output_count)),
      means_(Matrix::Zero(output_count, kWindowCount)),
      variances_(means_) {}

void DisturbanceEstimator::UpdateEstimate(const Vector& innovation, const Vector& outputs,
                                          double max_adaptation_gain) {
  for (Index i = 0; i < innovation.size(); ++i) {
    if (!std::isfinite(innovation[i] * innovation[i])) continue;
    const double thresholded =
        std::abs(innovation[i]) > 1e-13 * std::abs(outputs[i]) ? innovation[i] : 0;
    const double error = WinsorizeInnovation(i, thresholded);
    estimate_[i] += gain_[i] * error;
    ++sample_count_[i];
    run_length_[i] = ExtendSignedRun(run_length_[i], thresholded);

    const double rate = UpdateMovingAverages(i, error, max_adaptation_gain);
    if (rate == max_adaptation_gain) DetectOscillation(i, means_(i, 0));
    gain_divisor_[i] =
        std::max(1.0, gain_divisor_[i] * (1 - max_adaptation_gain / (100 * gain_divisor_[i])));
    const double max_gain = max_adaptation_gain / gain_divisor_[i];
    gain_[i] = std::min(std::max(gain_[i] / (1 + gain_[i]), rate), max_gain);
  }
}

// Clips an outlier, unless kLevelShiftRunLength consecutive outliers of one sign indicate a change
// in the plant.
double DisturbanceEstimator::WinsorizeInnovation(Index i, double innovation) {
  const double bound = kOutlierThreshold * std::sqrt(variances_(i, 0));
  const double winsorized = std::clamp(innovation, means_(i, 0) - bound, means_(i, 0) + bound);
  outlier_run_length_[i] = ExtendSignedRun(outlier_run_length_[i], innovation - winsorized);
  return std::abs(outlier_run_length_[i]) < kLevelShiftRunLength &&
                 sample_count_[i] >= kSignificantRunLength
             ? winsorized
             : innovation;
}

// Returns the smoothing rate of the shortest window whose mean innovation is significant, or zero.
// Each window's variance is derived from the next shorter window's mean, because measurement noise
// averages out much faster than process noise.
double DisturbanceEstimator::UpdateMovingAverages(Index i, double innovation,
                                                  double max_adaptation_gain) {
  double significant_rate =
      std::abs(run_length_[i]) >= kSignificantRunLength ? max_adaptation_gain : 0;
  double shorter_mean = innovation;
  double rate = max_adaptation_gain;
  double variance_ratio = max_adaptation_gain / 2;  // Of this window's mean to the shorter one's.
  for (int k = 0; k < kWindowCount; ++k) {
    double& mean = means_(i, k);
    double& variance = variances_(i, k);
    const double deviation = shorter_mean - mean;
    mean += rate * (innovation - mean);
    variance += std::max(rate / 4, 1 / sample_count_[i]) * (deviation * deviation - variance);
    if (variance < 1e-280) mean = variance = 0;  // Subnormal arithmetic is slow.
    if (sample_count_[i] * rate >= 1.5 &&
        mean * mean > kSignificanceThreshold * kSignificanceThreshold * variance_ratio * variance) {
      significant_rate = std::max(significant_rate, rate);
    }
    shorter_mean = mean;
    rate /= kWindowRatio;
    variance_ratio = 1 / kWindowRatio;
  }
  return significant_rate;
}

// A significant mean that alternates in sign without decaying is an oscillation caused by the
// estimator, for example through unmodeled dead time. Each such half-cycle halves the maximum gain.
void DisturbanceEstimator::DetectOscillation(Index i, double innovation_mean) {
  if (innovation_mean * oscillation_peak_[i] >= 0) {
    if (std::abs(innovation_mean) > std::abs(oscillation_peak_[i])) {
      oscillation_peak_[i] = innovation_mean;
    }
    return;
  }
  const double peak = std::abs(oscillation_peak_[i]);
  if (previous_peak_[i] > 0 && peak > previous_peak_[i] / 2) {
    gain_divisor_[i] = std::min(2 * gain_divisor_[i], kMaxGainDivisor);
  }
  previous_peak_[i] = peak;
  oscillation_peak_[i] = innovation_mean;
}

void DisturbanceEstimator::SerializeState(Archive& archive) {
  archive.SerializeField("drift.estimate", estimate_);
  archive.SerializeField("drift.gain", gain_);
  archive.SerializeField("drift.count", sample_count_);
  archive.SerializeField("drift.run", run_length_);
  archive.SerializeField("drift.wild_run", outlier_run_length_);
  archive.SerializeField("drift.swing", oscillation_peak_);
  archive.SerializeField("drift.last_swing", previous_peak_);
  archive.SerializeField("drift.caution", gain_divisor_);
  archive.SerializeField("drift.means", means_);
  archive.SerializeField("drift.variances", variances_);
}

}  // namespace fpd::control
