// Setpoint tracking under disturbances, model error and limits.
#include <cmath>
#include <deque>
#include <utility>

#include "tests/support/control/linear_fixture.h"

namespace fpd::control {
namespace {

// x' = pole x + gain a + load + noise, with a dead time of delayed_actions.size() steps.
struct FirstOrderPlant {
  // Returns the mean error and the mean squared error.
  std::pair<double, double> RunClosedLoop(ControllerFixture& fixture, int step_count,
                                          double setpoint) {
    double sum = 0;
    double square_sum = 0;
    for (int i = 0; i < step_count; ++i) {
      delayed_actions.push_back(fixture.RunStep(output + sensor_noise * noise()));
      output = pole * output + gain * delayed_actions.front() + load + process_noise * noise();
      delayed_actions.pop_front();
      sum += output - setpoint;
      square_sum += std::pow(output - setpoint, 2);
      warning_count += fixture.status() == DecisionStatus::kUnexpected ? 1 : 0;
    }
    return {sum / step_count, square_sum / step_count};
  }

  double pole = 0.5;
  double gain = 1;
  double load = 0;
  double process_noise = 0;
  double sensor_noise = 0;
  std::deque<double> delayed_actions;
  NormalGenerator noise;
  double output = 0;
  int warning_count = 0;
};

ControllerFixture CreateFirstOrderFixture(double pole, double gain, double weight = 1,
                                          const StrategyOptions& options = {.sample = false}) {
  return {{MakeModel(MakeScalar(pole), MakeScalar(gain))},
          MakeIdeal(MakeScalar(weight), MakeScalar(1), MakeScalar(10)),
          options};
}

TEST(Tracking, ReachesTheSetpointUnderALoadOrModelError) {
  for (FirstOrderPlant plant :
       {FirstOrderPlant{}, FirstOrderPlant{.load = 3}, FirstOrderPlant{.gain = 0.5},
        FirstOrderPlant{.gain = 2}, FirstOrderPlant{.pole = 0.8}}) {
    ControllerFixture fixture = CreateFirstOrderFixture(0.5, 1);
    plant.RunClosedLoop(fixture, 300, 10);
    EXPECT_NEAR(plant.output, 10, 1e-3) << plant.pole << " " << plant.gain << " " << plant.load;
    EXPECT_EQ(plant.warning_count, 0);
  }
}

TEST(Tracking, OffsetRemovalOverridesAGivenActionMean) {
  Ideal ideal = MakeIdeal(MakeScalar(1), MakeScalar(1), MakeScalar(10));
  ideal.action.mean = MakeScalar(0);
  for (const bool offset_free : {true, false}) {
    ControllerFixture fixture({MakeModel(MakeScalar(0.5), MakeScalar(1))}, ideal,
                              {.sample = false, .offset_free = offset_free});
    FirstOrderPlant plant;
    plant.RunClosedLoop(fixture, 200, 10);
    EXPECT_NEAR(plant.output, offset_free ? 10 : 8, 1e-6);
  }
}

TEST(Tracking, OffsetRemovalCostsUnderOnePercentWithoutAnOffset) {
  for (const double pole : {0.5, 0.99}) {
    const auto compute_cost = [&](bool offset_free) {
      ControllerFixture fixture =
          CreateFirstOrderFixture(pole, 1 - pole, 4, {.sample = false, .offset_free = offset_free});
      FirstOrderPlant plant{.pole = pole, .gain = 1 - pole, .process_noise = 0.1, .output = 10};
      const double square_sum = plant.RunClosedLoop(fixture, 20'000, 10).second;
      EXPECT_EQ(plant.warning_count, 0);
      return square_sum;
    };
    EXPECT_LT(compute_cost(true), 1.01 * compute_cost(false)) << pole;
  }
}

TEST(Tracking, RejectsALoadMuchSmallerThanTheNoise) {
  for (FirstOrderPlant plant :
       {FirstOrderPlant{.process_noise = 0.02}, FirstOrderPlant{.sensor_noise = 0.1}}) {
    plant.pole = 0.99;
    plant.gain = 0.01;
    plant.load = 0.01;  // Uncompensated, it would cause an offset of 0.45.
    ControllerFixture fixture = CreateFirstOrderFixture(0.99, 0.01, 4);
    plant.RunClosedLoop(fixture, 2000, 10);
    EXPECT_NEAR(plant.RunClosedLoop(fixture, 4000, 10).first, 0, 0.04) << plant.sensor_noise;
  }
}

TEST(Tracking, AnOutlierLeavesNoOffset) {
  ControllerFixture fixture = CreateFirstOrderFixture(0.5, 1);
  fixture.SetLimits(0, 10);
  FirstOrderPlant plant{.load = 1, .process_noise = 0.01};
  plant.RunClosedLoop(fixture, 100, 10);
  plant.output = 0.5 * plant.output + fixture.RunStep(1e30) + plant.load;
  plant.RunClosedLoop(fixture, 10, 10);
  EXPECT_LT(plant.RunClosedLoop(fixture, 100, 10).second, 1e-3);
}

TEST(Tracking, ConvergesWithUnmodeledDeadTime) {
  ControllerFixture fixture = CreateFirstOrderFixture(0.5, 1, 0.3);
  FirstOrderPlant plant{.gain = 2.5, .delayed_actions = std::deque<double>(25)};
  plant.RunClosedLoop(fixture, 4000, 10);
  EXPECT_LT(plant.RunClosedLoop(fixture, 4000, 10).second, 1e-3);
}

TEST(Tracking, LongSaturationCausesNoWindup) {
  ControllerFixture fixture = CreateFirstOrderFixture(0.95, 0.05, 10);
  fixture.SetLimits(0, 20);
  FirstOrderPlant plant{.pole = 0.95, .gain = 0.05, .load = -0.8};
  plant.RunClosedLoop(fixture, 2000, 10);
  EXPECT_EQ(fixture.status(), DecisionStatus::kUnreachable);
  fixture.observation.setpoint = MakeScalar(2);
  fixture.RunStep(plant.output);
  EXPECT_LT(fixture.decision->action[0], 18);
  plant.RunClosedLoop(fixture, 60, 2);
  EXPECT_NEAR(plant.output, 2, 0.01);
  EXPECT_EQ(fixture.status(), DecisionStatus::kOk);
}

TEST(Tracking, FeedforwardCancelsAMeasuredDisturbance) {
  LinearModel model = MakeModel(MakeScalar(0.5), MakeScalar(1));
  model.E = MakeScalar(2);
  ControllerFixture fixture({model}, MakeIdeal(MakeScalar(1), MakeScalar(1), MakeScalar(10)));
  for (const double disturbance : {0, 3, -1}) {
    fixture.observation.disturbances = MakeScalar(disturbance);
    EXPECT_NEAR(fixture.RunStep(10), 5 - 2 * disturbance, 1e-9);
  }
}

TEST(Tracking, NoiseDoesNotMakeTheSetpointUnreachable) {
  const LinearModel cart = MakeModel(Matrix{{1, 0.01}, {0, 1}}, MakeVector({0.005, 0.01}));
  ControllerFixture fixture({cart},
                            MakeIdeal(MakeIdentity(2), MakeScalar(1), MakeVector({0.1, 0})));
  NormalGenerator noise;
  Vector x = Vector::Zero(2);
  for (int i = 0; i < 1000; ++i) {
    x = Multiply(cart.A, x) + Multiply(cart.B, fixture.RunStep(x) + MakeScalar(2)) +
        0.01 * noise(2);
    ASSERT_NE(fixture.status(), DecisionStatus::kUnreachable) << i;
  }
}

TEST(Tracking, IsOffsetFreeWithAKalmanFilterAndADelay) {
  KnownModel known{
      MakeModel(Matrix{{0.9, 0.1}, {0, 0.8}}, MakeVector({0, 0.2})), true, MakeScalar(0.01), {}, 3};
  known.equations.C = Matrix{{1, 0}};
  ControllerFixture fixture(known, MakeIdeal(MakeScalar(1), MakeScalar(1), MakeScalar(10)));
  Vector state = Vector::Zero(2);
  std::deque<double> delayed_actions(3);
  for (int i = 0; i < 1000; ++i) {
    delayed_actions.push_back(fixture.RunStep(state[0]));
    state = Multiply(known.equations.A, state) + MakeVector({0.1, 0.14 * delayed_actions.front()});
    delayed_actions.pop_front();
  }
  EXPECT_NEAR(state[0], 10, 1e-3);
}

TEST(Tracking, ReportsAnUnresponsiveOutput) {
  for (const double stuck_value : {0.0, 9.0}) {
    ControllerFixture fixture = CreateFirstOrderFixture(0.98, 0.02, 10);
    fixture.SetLimits(0, 30);
    FirstOrderPlant plant{.pole = 0.98, .gain = 0.02, .sensor_noise = 0.02};
    plant.RunClosedLoop(fixture, 600, 10);
    EXPECT_EQ(plant.warning_count, 0);
    for (int i = 0; i < 500; ++i) {
      fixture.RunStep(stuck_value);
      ASSERT_TRUE(i < 40 || fixture.status() == DecisionStatus::kUnexpected)
          << stuck_value << " " << i;
    }
    plant.RunClosedLoop(fixture, 600, 10);
    EXPECT_EQ(fixture.status(), DecisionStatus::kOk);
    EXPECT_NEAR(plant.output, 10, 0.1);
  }
}

}  // namespace
}  // namespace fpd::control
