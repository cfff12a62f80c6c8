// Samples an action from a policy.
#pragma once

#include <cstdint>

#include "server/control/math/types.h"
#include "server/control/problem/action_limits.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

// Uses a counter-based generator (Philox): a sample is a function of the seed, the step and the
// policy, so there is no state to checkpoint.
class Sampler {
 public:
  explicit Sampler(uint64_t seed) : seed_(seed) {}

  // Samples N(policy.mean, policy.rule.covariance). The noise is clipped symmetrically at the
  // distance to the nearer limit, so that it is unbiased. The mean must be within the limits.
  void SampleGaussian(int64_t step, const Policy& policy, const ActionLimits& limits,
                      const Vector& previous_action, Vector& action);

  // Returns index i with a probability proportional to probabilities[i].
  Index SampleCategorical(int64_t step, const Vector& probabilities) const;

 private:
  void FactorCovariance(const Matrix& covariance);

  uint64_t seed_;
  Matrix cholesky_factor_;
  Vector standard_normals_;
};

}  // namespace fpd::control
