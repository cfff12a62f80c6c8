#include "server/control/planning/linear/equilibrium_action.h"

#include "server/control/math/dense.h"
#include "server/control/problem/steady_state_target.h"

namespace fpd::control {

std::optional<Vector> ComputeEquilibriumAction(const LinearModel& model, const StateLayout& layout,
                                               const Vector& state, const Vector& disturbances,
                                               const ActionLimits& limits) {
  constexpr double kMaxRangeViolation = 0.25;
  constexpr double kMinSingularValue = 1e-3;
  if (model.A.cols() != state.size()) return std::nullopt;
  const Index p = model.C.rows();
  const Index m = model.B.cols();

  // Under a constant action a, the outputs change in one step by  drift + sensitivity a.
  Vector drift = model.constant.head(p) - state.head(p);
  AddProduct(drift, model.A.topRows(p), state);
  AddProduct(drift, model.E.topRows(p), disturbances);
  Matrix sensitivity = model.B.topRows(p);
  for (int lag = 1; lag <= layout.action_lag_count; ++lag) {
    sensitivity += model.A.block(0, layout.GetActionIndex(lag), p, m);
  }

  // Scaling the actions by their ranges, and the rows to unit norm, removes all units.
  const Vector range = limits.max - limits.min;
  sensitivity *= range.asDiagonal();
  const Vector row_scale = (sensitivity.rowwise().norm().array() + 1e-100).inverse();
  const Vector unclamped_action = range.cwiseProduct(SolveSteadyStateTarget(
      {row_scale.cwiseProduct(drift), row_scale.asDiagonal() * sensitivity, Matrix::Identity(p, p)},
      {Vector::Zero(m), Matrix::Identity(m, m), Matrix::Identity(m, m)},
      kMinSingularValue * kMinSingularValue));
  const Vector action = unclamped_action.cwiseMax(limits.min).cwiseMin(limits.max);
  const bool is_near_range =
      ((unclamped_action - action).array().abs() <= kMaxRangeViolation * range.array()).all();
  return is_near_range ? std::optional(action) : std::nullopt;
}

}  // namespace fpd::control
