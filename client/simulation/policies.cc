#include "client/simulation/policies.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "client/cpp/action_limits.h"

namespace fpd::simulation {
namespace {

constexpr std::uint64_t kActionStream = -1;  // Episode i uses stream i.

Vector EnforceLimits(const Vector& action, const Rollout& rollout,
                     const v1::Environment& environment) {
  const Vector& last_action = rollout.last_action();
  return ConvertToVector(ProjectAction(
      {action.begin(), action.end()},
      {last_action.data(), static_cast<std::size_t>(last_action.size())}, environment));
}

class RandomActionSampler {
 public:
  RandomActionSampler(const v1::Environment& environment, const Ideal& ideal, std::uint64_t seed)
      : mean_(*ideal.action.mean),
        covariance_factor_(FactorInversePrecision(ideal.action.precision)),
        action_min_(ConvertToVector(environment.action_min())),
        action_max_(ConvertToVector(environment.action_max())),
        choices_(ConvertToVector(environment.action_choices().values())),
        random_(seed, kActionStream) {}

  Vector SampleAction() {
    const Index action_count = mean_.size();
    if (const Index choice_count = choices_.size() / action_count; choice_count > 0) {
      const auto choice_index = static_cast<Index>(random_.SampleUniform(0, choice_count));
      return choices_.segment(action_count * choice_index, action_count);
    }
    Vector action = mean_ + random_.SampleGaussian(covariance_factor_);
    for (Index i = 0; i < std::min(action_min_.size(), action_max_.size()); ++i) {
      if (std::isfinite(action_max_(i) - action_min_(i))) {
        action(i) = random_.SampleUniform(action_min_(i), action_max_(i));
      }
    }
    return action;
  }

  // Has zero mean, and the covariance of SampleAction.
  Vector SampleDither() {
    const Vector first_sample = SampleAction();
    return (first_sample - SampleAction()) / std::numbers::sqrt2;
  }

 private:
  Vector mean_;
  Matrix covariance_factor_;
  Vector action_min_;
  Vector action_max_;
  Vector choices_;  // In row-major order.
  RandomGenerator random_;
};

}  // namespace

Policy CreateRandomPolicy(const v1::Environment& environment, const Ideal& ideal,
                          std::uint64_t seed) {
  return [environment,
          sampler = RandomActionSampler(environment, ideal, seed)](const Rollout& rollout) mutable {
    return EnforceLimits(sampler.SampleAction(), rollout, environment);
  };
}

Policy CreatePdPolicy(const v1::Environment& environment, const Ideal& ideal, const Matrix& gain,
                      double dither_fraction, std::uint64_t seed) {
  return
      [=, sampler = RandomActionSampler(environment, ideal, seed)](const Rollout& rollout) mutable {
        const Vector error = rollout.measurements() - *ideal.state.mean;
        Vector action = *ideal.action.mean - Vector(gain * error);
        if (dither_fraction > 0) action += dither_fraction * sampler.SampleDither();
        return EnforceLimits(action, rollout, environment);
      };
}

Trajectory RunPolicy(const Policy& policy, Rollout rollout) {
  while (!rollout.IsDone()) rollout.ApplyAction(policy(rollout));
  return std::move(rollout.trajectory());
}

}  // namespace fpd::simulation
