#include "server/control/strategy/approximate/approximate.h"

#include <algorithm>
#include <cmath>

#include "tests/unit/control/loop/test_plants.h"

namespace fpd::control {
namespace {

TEST(Approximate, MatchesTheCorrectedEquationsOfThePaper) {
  const LinearModel model = MakeKarnyPlant();
  const Matrix& A = model.A;
  const Matrix& B = model.B;
  const Matrix W = SolveLinearSystem(model.noise, MakeIdentity(3));
  const Matrix predictive_precision = ApplyCongruence(
      A.transpose(),
      SolveLinearSystem(model.noise + ApplyCongruence(B, MakeScalar(10)), MakeIdentity(3)));
  const auto quadratic_form = [](const Matrix& S, const Vector& x) {
    return ApplyCongruence(x.transpose(), S)(0, 0);
  };
  Matrix V = MakeIdentity(3);
  double nu = 1;
  double c = 1;
  const auto h = [&](const Vector& x) {
    return (std::log(DecomposeSymmetric(V / nu).values.prod()) +
            quadratic_form(SolveLinearSystem(V / nu, MakeIdentity(3)), x)) /
           2;
  };

  ControllerFixture fixture({model}, MakeKarnyIdeal(), {.sample = true},
                            &CreateApproximateStrategy);
  NormalGenerator noise;
  Vector x = Vector::Zero(3);
  for (int step = 0; step < 100; ++step) {
    const Vector next = SampleNextState(model, x, fixture.RunStep(x), noise);
    const Matrix T = SolveLinearSystem(V / nu, MakeIdentity(3)) + W;
    ASSERT_TRUE(IsNear(fixture.decision->policy.rule.gain,
                       Multiply(B.transpose(), Multiply(T, A)) / (0.1 + quadratic_form(T, B))));
    const double phi =
        -(std::log(1 + 10 * quadratic_form(W, B)) + quadratic_form(predictive_precision, x)) / 2;
    c = std::max(c, 1 - h(x) - phi);
    const double alpha = 1 / (c + h(x) + phi);
    V += alpha * Multiply(next, next.transpose());
    nu += alpha;
    c = std::max(c, -h(next));
    x = next;
  }
}

TEST(Approximate, FallsBackFromADestabilizingRule) {
  // The zero at 2 makes every rule with a one-step horizon unstable.
  LinearModel model = MakeModel(Matrix{{0.5, -2}, {0, 0}}, MakeVector({1, 1}));
  model.noise = 0.01 * MakeIdentity(2);
  ControllerFixture fixture({model}, MakeIdeal(MakeDiagonal({100, 0}), MakeScalar(0.01)),
                            {.sample = true, .forgetting = 0.95}, &CreateApproximateStrategy);
  NormalGenerator noise;
  Vector x = Vector::Zero(2);
  int fallback_count = 0;
  double mean_square = 0;
  for (int step = 0; step < 2000; ++step) {
    x = SampleNextState(model, x, fixture.RunStep(x), noise);
    ASSERT_LT(
        ComputeSpectralRadius(model.A - Multiply(model.B, fixture.decision->policy.rule.gain)), 1);
    fallback_count += fixture.status() == DecisionStatus::kFallbackPolicy ? 1 : 0;
    mean_square += x.squaredNorm() / 2000;
  }
  EXPECT_GT(fallback_count, 0);
  EXPECT_LT(mean_square, 10);
}

}  // namespace
}  // namespace fpd::control
