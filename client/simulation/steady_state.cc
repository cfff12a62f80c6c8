#include "client/simulation/steady_state.h"

#include <cmath>
#include <functional>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/problem/steady_state_target.h"

namespace fpd::simulation {
namespace {

using control::Multiply;

// A derivative below this fraction of the largest is attributed to finite-difference round-off.
constexpr double kRoundOffTolerance = 1e-10;

// Uses forward differences.
Matrix ComputeJacobian(const std::function<Vector(const Vector&)>& function, const Vector& point) {
  const Vector value = function(point);
  Matrix jacobian(value.size(), point.size());
  for (Index j = 0; j < point.size(); ++j) {
    const double step_size = 1e-3 * (1 + std::abs(point(j)));
    Vector perturbed_point = point;
    perturbed_point(j) += step_size;
    jacobian.col(j) = (function(perturbed_point) - value) / step_size;
  }
  return jacobian;
}

void ZeroSmallEntries(Matrix& matrix, const Vector& row_thresholds) {
  for (auto column : matrix.colwise()) {
    column = (column.array().abs() < row_thresholds.array()).select(0, column);
  }
}

// Returns [A - I, B] at `point` = (state, action). Round-off is removed, so that an integrator does
// not appear as a slow stable mode.
Matrix LinearizeSteadyStateEquation(const Plant& plant, const Vector& point) {
  const Index state_size = plant.initial_state.size();
  Matrix jacobian = ComputeJacobian(
      [&](const Vector& z) {
        return plant.compute_next_state(z.head(state_size), z.tail(plant.action_count()));
      },
      point);
  const Vector row_scales = jacobian.cwiseAbs().rowwise().maxCoeff();
  jacobian.diagonal().array() -= 1;
  ZeroSmallEntries(jacobian, kRoundOffTolerance * row_scales);
  return jacobian;
}

// Returns the part of the orthonormal `basis` that changes a weighted output or an action. In the
// other directions, such as the state of an unweighted integrator, the cost's gradient is pure
// round-off, and minimizing it would give an arbitrarily large step.
Matrix RemoveIneffectiveDirections(const Matrix& basis, const Matrix& C, const Matrix& W) {
  Matrix weighted_outputs = Multiply(control::FactorSemidefinite(W), C);
  for (auto row : weighted_outputs.rowwise()) row.normalize();
  const Index action_count = basis.rows() - C.cols();
  Matrix effects(weighted_outputs.rows() + action_count, basis.cols());
  effects << Multiply(weighted_outputs, basis.topRows(C.cols())), basis.bottomRows(action_count);
  ZeroSmallEntries(effects, Vector::Constant(effects.rows(), kRoundOffTolerance));
  const Matrix ineffective = control::ComputeNullSpace(effects, kRoundOffTolerance);
  return Multiply(basis, control::ComputeNullSpace(ineffective.transpose()));
}

// The steady states of the plant's linearization at `point` are  point + correction + basis v,
// where `basis` spans the null space of [A - I, B]. Returns the step to the optimal one.
Vector ComputeNewtonStep(const Plant& plant, const Ideal& ideal, const Vector& point) {
  const Index state_size = plant.initial_state.size();
  const Index action_count = plant.action_count();
  const Vector state = point.head(state_size);
  const Vector action = point.tail(action_count);
  const Matrix jacobian = LinearizeSteadyStateEquation(plant, point);
  const Vector residual = state - plant.compute_next_state(state, action);
  Vector correction = control::SolveLeastSquares(jacobian, residual, kRoundOffTolerance);
  const Matrix C = ComputeJacobian(plant.compute_outputs, state);
  const Matrix& W = ideal.state.precision;
  const Matrix basis =
      RemoveIneffectiveDirections(control::ComputeNullSpace(jacobian, kRoundOffTolerance), C, W);
  if (basis.cols() == 0) return correction;

  const Matrix output_offset =
      plant.compute_outputs(state) - ideal.GetSetpoint() + Multiply(C, correction.head(state_size));
  const Matrix output_basis = Multiply(C, basis.topRows(state_size));
  const Matrix action_offset = action + correction.tail(action_count);
  const Matrix action_basis = basis.bottomRows(action_count);

  // The two terms bound the round-off in the curvature's eigenvalues, and that in `basis`.
  const double min_curvature =
      1e-14 * control::ApplyCongruence(output_basis.transpose(), W).trace() +
      kRoundOffTolerance * kRoundOffTolerance * control::ApplyCongruence(C.transpose(), W).trace();
  const Matrix coordinates = control::SolveSteadyStateTarget(
      {.offset = output_offset, .basis = output_basis, .weight = W},
      {.offset = action_offset, .basis = action_basis, .weight = ideal.action.precision},
      min_curvature);
  return correction + Multiply(basis, coordinates);
}

// Returns the steady (state, action) with the smallest setpoint error, and among those the smallest
// action, by Newton's method. Both are weighted by the precisions of `ideal`.
Vector FindSteadyState(const Plant& plant, const Ideal& ideal) {
  constexpr int kMaxIterations = 30;
  constexpr double kRelativeTolerance = 1e-8;
  constexpr double kAbsoluteTolerance = 1e-14;
  Vector point(plant.initial_state.size() + plant.action_count());
  point << (plant.initial_state_min + plant.initial_state_max) / 2, plant.nominal_action;
  for (int iteration = 0; iteration < kMaxIterations; ++iteration) {
    const Vector step = ComputeNewtonStep(plant, ideal, point);
    if (!step.allFinite()) break;
    point += step;
    if (step.norm() <= kRelativeTolerance * point.norm() + kAbsoluteTolerance) break;
  }
  return point;
}

}  // namespace

Ideal ResolveIdealMeans(Ideal ideal, const Plant& plant) {
  ideal.state.mean = ideal.GetSetpoint();
  if (!ideal.action.mean) {
    ideal.action.mean = FindSteadyState(plant, ideal).tail(plant.action_count());
  }
  return ideal;
}

void SetDefaultInitialState(const Ideal& ideal, Plant& plant) {
  const Vector output_std = ideal.state.precision.diagonal().unaryExpr(
      [](double precision) { return precision > 0 ? 1 / std::sqrt(precision) : 0; });
  const Vector displacement = control::SolveLeastSquares(
      ComputeJacobian(plant.compute_outputs, plant.initial_state), output_std);
  Ideal action_only_ideal = ideal;
  action_only_ideal.state.precision.setZero();
  const Vector equilibrium = FindSteadyState(plant, action_only_ideal).head(displacement.size());
  plant.initial_state = ideal.GetSetpoint().isZero(0) ? equilibrium + displacement : equilibrium;
  plant.initial_state_min = equilibrium - displacement.cwiseAbs();
  plant.initial_state_max = equilibrium + displacement.cwiseAbs();
}

}  // namespace fpd::simulation
