// Estimates the constant part of a model's prediction error, for offset-free tracking.
#pragma once

#include "server/control/math/archive.h"
#include "server/control/math/types.h"

namespace fpd::control {

// Integrates each output's innovation with an adaptive gain. The gain is zero until the mean of the
// innovations is statistically significant, so an accurate model loses no performance. It then
// decays as 1/t, like that of a running mean, until the mean is significant again. Innovations are
// computed from the applied action, so saturation causes no integrator windup.
class DisturbanceEstimator {
 public:
  explicit DisturbanceEstimator(Index output_count);

  // Updates the disturbance estimate of each output. `innovation` is the one-step prediction error
  // after subtracting estimate(); non-finite entries are skipped. `outputs` scales the round-off
  // threshold. `max_adaptation_gain` bounds the estimator gain per step.
  void UpdateEstimate(const Vector& innovation, const Vector& outputs, double max_adaptation_gain);

  // The innovation that each step would have without the correction.
  const Vector& estimate() const { return estimate_; }

  void SerializeState(Archive& archive);

 private:
  double WinsorizeInnovation(Index i, double innovation);
  double UpdateMovingAverages(Index i, double innovation, double max_adaptation_gain);
  void DetectOscillation(Index i, double innovation_mean);

  // One entry per output.
  Vector estimate_;
  Vector gain_;
  Vector sample_count_;
  Vector run_length_;          // The number of consecutive innovations of one sign, with that sign.
  Vector outlier_run_length_;  // The same for outliers.
  Vector oscillation_peak_;    // The signed peak of the innovation mean since it changed sign.
  Vector previous_peak_;       // The magnitude of the peak before that.
  Vector gain_divisor_;        // Divides max_adaptation_gain.
  // Exponential moving averages of the innovation: one row per output, and one column per window,
  // from the shortest to the longest.
  Matrix means_;
  Matrix variances_;  // Of the next shorter window's mean about this window's.
};

}  // namespace fpd::control
