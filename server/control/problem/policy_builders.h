// Policies on a finite action set, and the fallback policy of strategies that search a history.
#pragma once

#include "server/control/problem/decision_context.h"
#include "server/control/problem/ideal.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

// Sets the probability of each of context.limits.choices in proportion to exp(-cost), and the mean
// to the most probable one. Choices that violate the rate limit get zero, unless all do; then the
// nearest gets one.
void SetSoftmaxPolicy(const DecisionContext& context, const Vector& costs, Policy& policy);

// The same, with the density of N(mean, policy.rule.covariance) at each choice.
void DiscretizeGaussianPolicy(const DecisionContext& context, const Vector& mean, Policy& policy);

// Returns the ideal's action covariance, with each standard deviation at most a quarter of the
// action's range.
Matrix ComputeFallbackCovariance(const ActionLimits& limits, const Ideal& ideal);

// Sets a rule without feedback: the projection of `action`, with the fallback covariance.
void SetConstantPolicy(const DecisionContext& context, const Ideal& ideal, const Vector& action,
                       Policy& policy);

// Returns the mean of the ideal's own action distribution: FPD's rule in the absence of a model.
Vector ComputeIdealAction(const DecisionContext& context, const Ideal& ideal);

}  // namespace fpd::control
