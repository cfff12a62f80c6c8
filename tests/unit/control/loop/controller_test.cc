#include "server/control/loop/controller.h"

#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "server/control/estimation/lag_state_estimator.h"
#include "server/control/strategy/approximate/approximate.h"
#include "tests/unit/control/loop/test_plants.h"

namespace fpd::control {
namespace {

TEST(Controller, DesignMatchesKarnysOptimum) {
  const ControllerDesign design =
      ControllerFixture({MakeKarnyPlant()}, MakeKarnyIdeal()).controller.ComputeDesign();
  EXPECT_TRUE(IsNear(design.policy.rule.gain, Matrix{{0.8171, 0.7877, -0.4086}}, 1e-4));
  EXPECT_TRUE(IsNear(design.policy.rule.covariance, MakeScalar(0.0691), 1e-4));
  EXPECT_NEAR(design.performance.value().cost, 8.9436, 1e-4);
}

TEST(Controller, DesignPredictsTheSimulatedPerformanceWithAKalmanFilter) {
  const KnownModel known = MakeHiddenVelocityModel();
  const Ideal ideal = MakeIdeal(MakeScalar(10), MakeScalar(1));
  const ControllerDesign design = ControllerFixture(known, ideal).controller.ComputeDesign();
  ControllerFixture fixture(known, ideal, {.sample = true});
  NormalGenerator noise;
  Vector state = Vector::Zero(2);
  constexpr int kStepCount = 30'000;
  double position_variance = 0;
  double action_variance = 0;
  for (int i = 0; i < kStepCount; ++i) {
    action_variance += std::pow(fixture.RunStep(state[0] + 0.2 * noise()), 2) / kStepCount;
    state = SampleNextState(known.equations, state, fixture.decision->action, noise);
    position_variance += state[0] * state[0] / kStepCount;
  }
  const double cost = (10 * (position_variance - 1e-4) + action_variance - 1 -
                       std::log(design.policy.rule.covariance(0, 0))) /
                      2;
  EXPECT_NEAR(design.performance->action_std_sampled[0] / std::sqrt(action_variance), 1, 0.03);
  EXPECT_NEAR(design.performance->cost / cost, 1, 0.06);
}

TEST(Controller, ActionsStayWithinTheLimitsForExtremeMeasurements) {
  ControllerFixture fixture({MakeKarnyPlant()}, MakeKarnyIdeal(), {.sample = true});
  fixture.SetLimits(-0.3, 0.7, 0.1);
  NormalGenerator noise;
  double previous = fixture.RunStep(Vector::Zero(3))[0];
  for (int i = 0; i < 400; ++i) {
    Vector outputs = noise(3) * std::pow(10, i % 20 * 5 - 3);
    if (i % 7 == 0) outputs[i % 3] = NAN;
    const double action = fixture.RunStep(outputs)[0];
    ASSERT_TRUE(action >= -0.3 && action <= 0.7 && std::abs(action - previous) <= 0.1) << i;
    previous = action;
  }
}

TEST(Controller, StabilizesACartPoleUnderRangeAndRateLimits) {
  const LinearModel cart = MakeModel(
      Matrix{{1, 0.01, 0, 0}, {0, 1, 0.039, 0}, {0, 0, 1.002, 0.01}, {0, 0, 0.458, 1.002}},
      MakeVector({0, 0.02, 0, 0.067}));
  ControllerFixture fixture({cart}, MakeIdeal(MakeDiagonal({10, 1, 10, 1}), MakeScalar(1)));
  fixture.SetLimits(-0.8, 0.8, 0.02);
  fixture.observation.applied_action = MakeScalar(0);
  NormalGenerator noise;
  Vector x = MakeVector({2, 0, 0, 0});
  for (int i = 0; i < 800; ++i) {
    x = Multiply(cart.A, x) + Multiply(cart.B, fixture.RunStep(x)) + 1e-5 * noise(4);
  }
  EXPECT_LT(x.norm(), 0.01);
}

TEST(Controller, ResumesBitForBitFromACheckpoint) {
  KnownModel known = MakeHiddenVelocityModel();
  known.delay = 2;
  for (const StrategyFactory& create_strategy :
       {StrategyFactory(), StrategyFactory(CreateApproximateStrategy)}) {
    const Ideal ideal = MakeIdeal(MakeScalar(10), MakeScalar(1), MakeScalar(3));
    const StrategyOptions options{.sample = true, .seed = 5};
    ControllerFixture first(known, ideal, options, create_strategy);
    first.SetLimits(-2, 2, 0.5);
    NormalGenerator noise;
    for (int step = 0; step < 150; ++step) {
      Archive saved;
      first.controller.SerializeState(saved);
      ControllerFixture second(known, ideal, options, create_strategy);
      second.SetLimits(-2, 2, 0.5);
      Archive restored(saved.entries());
      second.controller.SerializeState(restored);
      ASSERT_TRUE(restored.status().ok()) << restored.status();
      second.observation = first.observation;
      const double output = step % 40 == 9 ? NAN : 2 + 0.1 * noise();
      ASSERT_EQ(first.RunStep(output), second.RunStep(output)) << step;
    }
  }
}

// Records the transitions that it observes, and requests three lags after the second.
struct RecordingStrategy : Strategy {
  absl::Status SetIdeal(const Ideal& /*ideal*/) override { return absl::OkStatus(); }
  void ObserveTransition(const Transition& transition) override {
    observed_outputs.push_back(transition.next_state[0]);
  }
  int GetRequiredLagCount() const override { return observed_outputs.size() < 2 ? 2 : 3; }
  void ComputePolicy(const DecisionContext& context, Policy& policy) override {
    policy.mean = MakeScalar(0);
    policy.rule = {Matrix::Zero(1, context.state.size()), policy.mean, MakeScalar(0)};
  }

  std::vector<double> observed_outputs;
};

TEST(Controller, AlignsLagsAndLearnsOnlyFromValidTransitions) {
  const SignalDimensions signals{1, 1, 1};
  auto owned = std::make_unique<RecordingStrategy>();
  const RecordingStrategy& strategy = *owned;
  Controller controller(
      {signals, {}, CreateUnboundedLimits(1), MakeIdeal(MakeIdentity(1), MakeIdentity(1))},
      CreateLagStateEstimator(signals, 2), std::move(owned));
  for (int k = 0; k < 20; ++k) {
    const Decision& decision = controller.RunStep({.step = k,
                                                   .outputs = MakeScalar(k == 5 ? NAN : 1.0 * k),
                                                   .disturbances = MakeScalar(200 + k),
                                                   .applied_action = MakeScalar(100 + k - 1),
                                                   .continues_episode = k != 0 && k != 10,
                                                   .is_learnable = k != 15});
    EXPECT_TRUE(k != 3 || IsNear(decision.rule_state, MakeVector({3, 2, 1, 102, 101, 202, 201})));
  }
  EXPECT_THAT(strategy.observed_outputs, testing::ElementsAre(2, 3, 4, 9, 13, 14, 19));
}

// Removes each key of a checkpoint of `original` in turn, and restores into `create_controller()`.
void ExpectEveryKeyIsRequired(Controller& original, const auto& create_controller) {
  Archive saved;
  original.SerializeState(saved);
  ASSERT_FALSE(saved.entries().empty());
  for (const auto& [key, entry] : saved.entries()) {
    Archive::Entries entries = saved.entries();
    entries.erase(key);
    Archive incomplete(std::move(entries));
    create_controller().SerializeState(incomplete);
    EXPECT_EQ(incomplete.status().code(), absl::StatusCode::kDataLoss) << key;
    EXPECT_THAT(GetErrorMessage(incomplete.status()), testing::HasSubstr("'" + key + "'"));
  }
}

TEST(Controller, RestoreNamesAnyMissingKeyWithAKalmanFilter) {
  const auto create_fixture = [] {
    return ControllerFixture(MakeHiddenVelocityModel(),
                             MakeIdeal(MakeScalar(10), MakeScalar(1), MakeScalar(3)),
                             {.sample = true}, CreateApproximateStrategy);
  };
  ControllerFixture original = create_fixture();
  for (int step = 0; step < 5; ++step) original.RunStep(1);
  ExpectEveryKeyIsRequired(original.controller, [&] { return create_fixture().controller; });
}

TEST(Controller, RestoreNamesAnyMissingKeyWithLags) {
  const auto create_controller = [] {
    const SignalDimensions signals{1, 1, 0};
    return Controller(
        {signals, {}, CreateUnboundedLimits(1), MakeIdeal(MakeIdentity(1), MakeIdentity(1))},
        CreateLagStateEstimator(signals, 2), std::make_unique<RecordingStrategy>());
  };
  Controller original = create_controller();
  original.RunStep({.outputs = MakeScalar(1)});
  ExpectEveryKeyIsRequired(original, create_controller);
}

}  // namespace
}  // namespace fpd::control
