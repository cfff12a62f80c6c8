#include "server/control/problem/sampler.h"

#include <Random123/philox.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "server/control/math/random.h"

namespace fpd::control {
namespace {

// Returns two independent variates, uniform in (0, 1).
std::array<double, 2> GenerateUniformPair(uint64_t seed, int64_t step, Index counter) {
  const r123::Philox2x64::ctr_type bits =
      r123::Philox2x64()({{static_cast<uint64_t>(step), static_cast<uint64_t>(counter)}}, {{seed}});
  const auto to_uniform = [](uint64_t word) {
    return (static_cast<double>(word >> 12) + 0.5) * 0x1p-52;
  };
  return {to_uniform(bits[0]), to_uniform(bits[1])};
}

}  // namespace

void Sampler::SampleGaussian(int64_t step, const Policy& policy, const ActionLimits& limits,
                             const Vector& previous_action, Vector& action) {
  const Index m = policy.mean.size();
  standard_normals_.resize(m + 1);
  for (Index i = 0; i < m; i += 2) {
    const auto [u, v] = GenerateUniformPair(seed_, step, i);
    const auto [first, second] = TransformBoxMuller(u, v);
    standard_normals_[i] = first;
    standard_normals_[i + 1] = second;
  }
  FactorCovariance(policy.rule.covariance);
  action = policy.mean;
  for (Index i = 0; i < m; ++i) {
    const Interval feasible = GetFeasibleInterval(limits, previous_action, i);
    const double margin =
        std::max(0.0, std::min(action[i] - feasible.lower, feasible.upper - action[i]));
    action[i] += std::clamp(cholesky_factor_.col(i).head(i + 1).dot(standard_normals_.head(i + 1)),
                            -margin, margin);
  }
}

Index Sampler::SampleCategorical(int64_t step, const Vector& probabilities) const {
  double remaining_mass = GenerateUniformPair(seed_, step, 0)[0] * probabilities.sum();
  Index index = 0;
  for (Index i = 0; i < probabilities.size() && remaining_mass > 0; ++i) {
    if (probabilities[i] > 0) index = i;
    remaining_mass -= probabilities[i];
  }
  return index;
}

// Computes the upper triangular R with R'R = covariance. Unlike FactorCholesky, it does not
// allocate, and accepts a singular covariance: a zero pivot gives a zero row.
void Sampler::FactorCovariance(const Matrix& covariance) {
  cholesky_factor_ = covariance;
  for (Index j = 0; j < cholesky_factor_.cols(); ++j) {
    for (Index i = 0; i <= j; ++i) {
      const double schur_complement = cholesky_factor_(i, j) - cholesky_factor_.col(i).head(i).dot(
                                                                   cholesky_factor_.col(j).head(i));
      if (i < j) {
        cholesky_factor_(i, j) =
            cholesky_factor_(i, i) > 0 ? schur_complement / cholesky_factor_(i, i) : 0;
      } else {
        cholesky_factor_(j, j) =
            schur_complement > 1e-14 * covariance(j, j) ? std::sqrt(schur_complement) : 0;
      }
    }
  }
}

}  // namespace fpd::control
