#include "server/control/problem/policy_builders.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/control/math/linear_algebra.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control {

void SetSoftmaxPolicy(const DecisionContext& context, const Vector& costs, Policy& policy) {
  const RowMatrix& choices = context.limits.choices;
  // The change to each choice, as a multiple of max_change.
  Vector relative_changes = Vector::Zero(choices.rows());
  if (context.previous_action.size() > 0) {
    relative_changes = ((choices.rowwise() - context.previous_action.transpose()).cwiseAbs() *
                        context.limits.max_change.cwiseMax(1e-300).cwiseInverse().asDiagonal())
                           .rowwise()
                           .maxCoeff();
  }
  const double max_relative_change = std::max(1 + 1e-9, relative_changes.minCoeff());
  constexpr double kMaxFiniteCost = std::numeric_limits<double>::max();
  Vector& probabilities = policy.probabilities;
  probabilities.resize(choices.rows());
  for (Index i = 0; i < choices.rows(); ++i) {
    probabilities[i] =
        relative_changes[i] > max_relative_change ? INFINITY : std::min(kMaxFiniteCost, costs[i]);
  }
  Index mode = 0;
  const double min_cost = probabilities.minCoeff(&mode);
  for (double& probability : probabilities) probability = std::exp(min_cost - probability);
  probabilities /= probabilities.sum();
  policy.mean = choices.row(mode);
}

void DiscretizeGaussianPolicy(const DecisionContext& context, const Vector& mean, Policy& policy) {
  const Matrix deviations = context.limits.choices.transpose().colwise() - mean;
  const Matrix weighted =
      SolvePositiveDefinite(policy.rule.covariance, deviations).value_or(deviations);
  SetSoftmaxPolicy(context, deviations.cwiseProduct(weighted).colwise().sum().transpose() / 2,
                   policy);
}

Matrix ComputeFallbackCovariance(const ActionLimits& limits, const Ideal& ideal) {
  const Matrix covariance = *InvertPositiveDefinite(ideal.action.precision);
  const Vector scale =
      ((limits.max - limits.min).array() / 4 * covariance.diagonal().array().rsqrt())
          .min(1)
          .max(1e-9);
  return scale.asDiagonal() * covariance * scale.asDiagonal();
}

void SetConstantPolicy(const DecisionContext& context, const Ideal& ideal, const Vector& action,
                       Policy& policy) {
  const ActionLimits& limits = context.limits;
  policy.rule.gain.setZero(action.size(), context.state.size());
  policy.rule.covariance = ComputeFallbackCovariance(limits, ideal);
  policy.mean = action;
  ProjectAction(limits, context.previous_action, policy.mean);
  if (limits.choices.rows() > 0) DiscretizeGaussianPolicy(context, action, policy);
  policy.rule.offset = policy.mean;
}

Vector ComputeIdealAction(const DecisionContext& context, const Ideal& ideal) {
  const Vector error = context.state.head(context.setpoint.size()) - context.setpoint;
  const Vector action = ideal.action.feedback * error;
  return ideal.action.mean ? Vector(action + *ideal.action.mean) : action;
}

}  // namespace fpd::control
