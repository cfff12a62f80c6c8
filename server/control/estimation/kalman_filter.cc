#include "server/control/estimation/kalman_filter.h"

#include <cmath>
#include <optional>
#include <utility>

#include "proto/support/status.h"
#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/math/modes.h"
#include "server/control/math/riccati.h"

namespace fpd::control {
namespace {

// The covariance at the start of an episode, relative to the steady-state covariance.
constexpr double kInitialCovarianceFactor = 100;

// Returns process noise that enters mainly through B, scaled so that its standard deviation at the
// outputs is a tenth of the measurement noise's.
Matrix ComputeDefaultProcessNoise(const LinearModel& plant, const Matrix& measurement_noise) {
  Matrix noise = Multiply(plant.B, plant.B.transpose());
  noise.diagonal().array() += noise.isZero(0) ? 1 : 0.01 * noise.trace() / noise.rows();
  const double output_variance = ApplyCongruence(plant.C, noise).trace();
  const double target_variance = 0.01 * measurement_noise.trace();
  return output_variance > 0 && target_variance > 0 ? noise * (target_variance / output_variance)
                                                    : noise;
}

// Adds a small variance to noise-free measurements, because the gain inverts their covariance.
void RegularizeMeasurementNoise(const LinearModel& plant, Matrix& measurement_noise) {
  if (CheckDefinite(measurement_noise, "").ok()) return;
  const double mean_variance = plant.noise.trace() / plant.noise.rows();
  for (Index i = 0; i < plant.C.rows(); ++i) {
    const double scale = mean_variance * plant.C.row(i).squaredNorm() + measurement_noise(i, i);
    measurement_noise(i, i) += scale > 0 ? 1e-8 * scale : 1;
  }
}

// Returns P C'(C P C' + V)⁻¹.
Matrix ComputeKalmanGain(const Matrix& P, const Matrix& C, const Matrix& V) {
  Matrix gain = Multiply(P, C.transpose());
  Matrix innovation_covariance = V + Multiply(C, gain);
  DivideRight(gain, innovation_covariance);
  return gain;
}

// Uses the Joseph form, which stays positive semidefinite under round-off.
Matrix ComputePosteriorCovariance(const Matrix& P, const Matrix& C, const Matrix& V,
                                  const Matrix& gain) {
  return ApplyCongruence(Matrix::Identity(P.rows(), P.rows()) - Multiply(gain, C), P) +
         ApplyCongruence(gain, V);
}

}  // namespace

absl::StatusOr<KalmanFilter> KalmanFilter::Create(LinearModel plant, Matrix measurement_noise) {
  if (plant.noise.isZero(0)) plant.noise = ComputeDefaultProcessNoise(plant, measurement_noise);
  RegularizeMeasurementNoise(plant, measurement_noise);
  const Matrix At = plant.A.transpose();
  const Matrix Ct = plant.C.transpose();
  auto dual = SolveRiccati(At, Ct, {.W = plant.noise, .U = measurement_noise});
  if (!dual.ok()) {  // The gain for an integrator without process noise would decay to zero.
    plant.noise.diagonal().array() += 1e-6 * plant.noise.trace();
    dual = SolveRiccati(At, Ct, {.W = plant.noise, .U = measurement_noise});
  }
  if (!dual.ok()) {
    const std::optional<Mode> mode =
        FindUncontrollableMode(At, Ct, EigenvalueRegion::kOnOrOutsideUnitCircle);
    return MakeInvalidArgumentError(
        "environment.model.C: no stable Kalman filter exists, because (A, C) is not detectable: {}",
        mode ? FormatMode(*mode, plant.state_names) + " is unobservable"
             : "an unstable mode is nearly unobservable");
  }
  return KalmanFilter(std::move(plant), std::move(measurement_noise), std::move(dual->P));
}

KalmanFilter::KalmanFilter(LinearModel plant, Matrix measurement_noise,
                           Matrix steady_state_covariance)
    : plant_(std::move(plant)),
      measurement_noise_(std::move(measurement_noise)),
      steady_state_covariance_(std::move(steady_state_covariance)) {
  const Matrix& A = plant_.A;
  const Matrix& C = plant_.C;
  const Index n = A.rows();
  const Matrix identity = Matrix::Identity(n, n);
  gain_ = ComputeKalmanGain(steady_state_covariance_, C, measurement_noise_);
  error_covariance_ =
      ComputePosteriorCovariance(steady_state_covariance_, C, measurement_noise_, gain_);
  const Matrix error_dynamics = A - Multiply(Multiply(A, gain_), C);
  convergence_rate_ = 1 - ComputeSpectralRadius(error_dynamics);

  // A state bias b causes the steady-state innovation M b. The gain gives the most probable b for
  // an innovation, with the process noise as the prior.
  Matrix M = C;
  Matrix divisor = identity - error_dynamics;
  DivideRight(M, divisor);
  const Matrix prior = plant_.noise + (1e-6 * plant_.noise.trace()) * identity;
  innovation_to_bias_gain_ =
      Multiply(Multiply(prior, M.transpose()), ComputePseudoInverse(ApplyCongruence(M, prior)));

  // Among the states that are consistent with the outputs, start from the nearest to an
  // equilibrium.
  const Matrix output_inverse = ComputePseudoInverse(C);
  const Matrix output_null_space = ComputeNullSpace(C);
  const Matrix equilibrium_gain = Multiply(
      output_null_space, ComputePseudoInverse(Multiply(identity - A, output_null_space), 1e-9));
  initial_state_gain_.resize(n, C.rows() + n);
  initial_state_gain_ << output_inverse -
                             Multiply(equilibrium_gain, Multiply(identity - A, output_inverse)),
      equilibrium_gain;
}

Vector KalmanFilter::InitializeState(const Measurement& measurement) {
  Vector inputs(initial_state_gain_.cols());
  inputs << measurement.imputed_outputs, plant_.constant +
                                             Multiply(plant_.B, measurement.applied_action) +
                                             Multiply(plant_.E, measurement.disturbances);
  Vector state = Multiply(initial_state_gain_, inputs);
  transient_covariance_ = kInitialCovarianceFactor * steady_state_covariance_;
  CorrectState(measurement.outputs, state);
  return state;
}

void KalmanFilter::CorrectState(const Vector& outputs, VectorRef state) {
  innovation_ = outputs;
  AddProduct(innovation_, plant_.C, state, -1);
  if (transient_covariance_.size() == 0 && !outputs.hasNaN()) {
    return AddProduct(state, gain_, innovation_);
  }

  if (transient_covariance_.size() == 0) transient_covariance_ = steady_state_covariance_;
  Matrix C = plant_.C;
  Matrix V = measurement_noise_;
  for (Index i = 0; i < outputs.size(); ++i) {
    if (!std::isnan(outputs[i])) continue;
    C.row(i).setZero();  // An uninformative measurement, uncorrelated with the others.
    V.row(i).setZero();
    V.col(i).setZero();
    V(i, i) = 1;
    innovation_[i] = 0;
  }
  const Matrix gain = ComputeKalmanGain(transient_covariance_, C, V);
  AddProduct(state, gain, innovation_);
  transient_covariance_ =
      ApplyCongruence(plant_.A, ComputePosteriorCovariance(transient_covariance_, C, V, gain)) +
      plant_.noise;

  const Eigen::ArrayXd excess =
      (transient_covariance_.diagonal() - steady_state_covariance_.diagonal()).cwiseAbs();
  const Eigen::ArrayXd scale =
      steady_state_covariance_.diagonal().array() + 1e-9 * steady_state_covariance_.trace();
  if ((excess <= 1e-9 * scale).all()) {
    transient_covariance_.resize(0, 0);
  } else if (!(excess < 1e12 * scale).all()) {  // An unstable plant without measurements.
    transient_covariance_ *= 1e12 / (excess / scale).maxCoeff();
  }
}

}  // namespace fpd::control
