#include "server/control/problem/sampler.h"

#include <gtest/gtest.h>

#include <cmath>

#include "server/control/math/dense.h"
#include "tests/support/control/matrix_helpers.h"

namespace fpd::control {
namespace {

TEST(Sampler, SamplesHaveTheMeanAndCovarianceOfTheRule) {
  const Policy policy{.rule = {.covariance = Matrix{{4, 1, 0}, {1, 1, 0}, {0, 0, 0}}},
                      .mean = MakeVector({1, 2, 3})};
  constexpr int kSampleCount = 20'000;
  Matrix samples(3, kSampleCount);
  Sampler sampler(7);
  Vector action;
  for (int step = 0; step < kSampleCount; ++step) {
    sampler.SampleGaussian(step, policy, CreateUnboundedLimits(3), {}, action);
    samples.col(step) = action - policy.mean;
  }
  EXPECT_TRUE(IsNear(samples.rowwise().mean(), Vector::Zero(3), 0.04));
  EXPECT_TRUE(
      IsNear(Multiply(samples, samples.transpose()) / kSampleCount, policy.rule.covariance, 0.03));
}

TEST(Sampler, SamplesAreUnbiasedNearALimit) {
  const Policy policy{.rule = {.covariance = MakeScalar(900)}, .mean = MakeScalar(5)};
  const ActionLimits limits{MakeScalar(0), MakeScalar(100), MakeScalar(INFINITY)};
  Sampler sampler(7);
  Vector action;
  double sum = 0;
  int second_choice_count = 0;
  for (int step = 0; step < 10'000; ++step) {
    sampler.SampleGaussian(step, policy, limits, {}, action);
    ASSERT_GE(action[0], 0);
    sum += action[0];
    second_choice_count +=
        static_cast<int>(sampler.SampleCategorical(step, MakeVector({0.7, 0.3, 0})));
  }
  EXPECT_NEAR(sum / 10'000, 5, 0.15);
  EXPECT_NEAR(second_choice_count, 3000, 150);
}

}  // namespace
}  // namespace fpd::control
