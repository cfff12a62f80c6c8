// The measurement update and the covariance recursion of a Kalman filter.
#pragma once

#include <absl/status/statusor.h>

#include "server/control/estimation/state_estimator.h"
#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/model/linear_model.h"

namespace fpd::control {

// The gain is time-varying after a reset or a missing measurement. Once the covariance has
// converged, the filter uses the constant steady-state gain, which is much cheaper. The caller
// predicts the state; see StateEstimator.
class KalmanFilter {
 public:
  // A zero noise covariance means that none was given, and is replaced by a default. Fails if
  // (A, C) is not detectable.
  static absl::StatusOr<KalmanFilter> Create(LinearModel plant, Matrix measurement_noise);

  // Resets the covariance, and returns the first state estimate of an episode.
  Vector InitializeState(const Measurement& measurement);
  // Turns the predicted `state` into the filtered one. NaN entries of `outputs` are skipped.
  void CorrectState(const Vector& outputs, VectorRef state);

  void SerializeState(Archive& archive) {
    archive.SerializeField("kalman.covariance", transient_covariance_);
  }

  // Properties of the steady-state filter; see StateEstimator.
  const Matrix& gain() const { return gain_; }
  const Matrix& error_covariance() const { return error_covariance_; }
  const Matrix& innovation_to_bias_gain() const { return innovation_to_bias_gain_; }
  double convergence_rate() const { return convergence_rate_; }

 private:
  KalmanFilter(LinearModel plant, Matrix measurement_noise, Matrix steady_state_covariance);

  LinearModel plant_;
  Matrix measurement_noise_;
  Matrix steady_state_covariance_;  // Of the prediction error.
  Matrix gain_;
  Matrix error_covariance_;  // Of the filtered estimate.
  Matrix innovation_to_bias_gain_;
  Matrix initial_state_gain_;  // Maps (outputs, B a + E d + constant) to the initial state.
  double convergence_rate_ = 1;

  Matrix transient_covariance_;  // Of the next prediction; empty once it has converged.
  Vector innovation_;
};

}  // namespace fpd::control
