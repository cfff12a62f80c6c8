#include "server/control/strategy/lazy/lazy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "server/control/identification/local/local_lag_selection.h"
#include "tests/support/control/lazy_fixture.h"

namespace fpd::control::lazy_fixture {
namespace {

std::vector<Episode> RecordSeededHistory(const Plant& plant, int transition_count = 2000,
                                         int episode_steps = 50) {
  RandomEngine random(1);
  return RecordRandomHistory(plant, transition_count, random, episode_steps);
}

double ComputeTotalCost(const Plant& plant, const ControlLaw& law, int trial_count = 6) {
  RandomEngine random(2);
  double sum = 0;
  for (int trial = 0; trial < trial_count; ++trial) {
    sum += SimulateCosts(plant, plant.SampleInitialState(random), law, trial).sum();
  }
  return sum;
}

// x' = 0.9 x + 0.5 a, followed by a first-order lag.
Plant CreateLinearPlant() {
  Plant plant = CreateVanDerPol();
  plant.dynamics = [](const Vector& x, const Vector& a) {
    return MakeVector({0.9 * x[0] + 0.5 * a[0], 0.5 * x[1] + 0.5 * x[0]});
  };
  return plant;
}

Vector SimulateFinalState(const Plant& plant, Vector state, TestController& controller,
                          int step_count) {
  for (int step = 0; step < step_count; ++step) {
    state = plant.dynamics(state, controller.RunStep(step, plant.output_function(state)).action);
  }
  return state;
}

TEST(LazyTest, MatchesLqrGainOnLinearPlant) {
  Plant plant = CreateHelicopter();
  plant.noise_std.setZero();
  RandomEngine random(1);
  TestController controller =
      CreateLazyController(plant.config, RecordPdHistory(plant, 500, random));
  const Policy& policy = controller.RunStep(0, MakeVector({0.75, 0, -0.5, 1})).policy;
  Matrix gain(2, 4);
  gain << 0.79877, 0.08085, -0.07849, -0.00025, 0.06973, 0.00045, 0.61234, 0.02557;
  EXPECT_LT((policy.rule.gain - gain).norm(), 1e-4);
  EXPECT_EQ(policy.status, DecisionStatus::kOk);
}

struct BenchmarkProblem {
  Plant plant;
  Vector min_state;  // The bounds of the grid for dynamic programming.
  Vector max_state;
};

class DynamicProgrammingTest : public testing::TestWithParam<BenchmarkProblem> {};

TEST_P(DynamicProgrammingTest, CostIsWithinTenPercentOfOptimum) {
  const auto& [plant, min_state, max_state] = GetParam();
  TestController controller = CreateLazyController(plant.config, RecordSeededHistory(plant, 4000));
  EXPECT_LT(
      ComputeTotalCost(plant, controller.GetControlLaw(plant)),
      1.1 * ComputeTotalCost(plant, ComputeOptimalControlLaw(plant, min_state, max_state, 81)));
}

Plant RestrictActionSet(Plant plant, const Vector& choices) {
  plant.config.limits.choices = choices;
  return plant;
}

INSTANTIATE_TEST_SUITE_P(
    LazyTest, DynamicProgrammingTest,
    testing::Values(BenchmarkProblem{CreateDuffing(), MakeVector({-2.2, -2}), MakeVector({2.2, 2})},
                    BenchmarkProblem{CreateReactor(), MakeVector({0, 310}), MakeVector({1, 410})},
                    BenchmarkProblem{CreateValve(), MakeVector({-0.1, -0.1}),
                                     MakeVector({1.1, 1.1})},
                    BenchmarkProblem{CreateWrappedPendulum(), MakeVector({-std::numbers::pi, -8}),
                                     MakeVector({std::numbers::pi, 8})},
                    BenchmarkProblem{RestrictActionSet(CreateTanks(), MakeVector({0, 1})),
                                     MakeVector({0, 0}), MakeVector({1.2, 1.1})}),
    [](const auto& info) { return std::to_string(info.index); });

TEST(LazyTest, SwingsUpAndStabilizesPendulum) {
  const Plant plant = CreatePendulum();
  TestController controller =
      CreateLazyController(plant.config, RecordSeededHistory(plant, 4000, 200));
  EXPECT_LT(SimulateFinalState(plant, MakeVector({3.14, 0}), controller, 200).norm(), 0.01);
}

TEST(LazyTest, IsInvariantToUnitsAndCostScale) {
  const Plant plant = CreateDuffing();
  const Vector units = MakeVector({1e4, 3e-3});
  const double action_unit = 70;
  const std::vector<Episode> history = RecordSeededHistory(plant);
  std::vector<Episode> scaled_history = history;
  for (Episode& episode : scaled_history) {
    episode.outputs *= units.asDiagonal();
    episode.actions *= action_unit;
  }
  StrategyConfig scaled_config = plant.config;
  scaled_config.limits.min *= action_unit;
  scaled_config.limits.max *= action_unit;
  scaled_config.ideal.state.mean = scaled_config.ideal.state.mean->cwiseProduct(units);
  scaled_config.ideal.state.precision *= (1e3 * units.cwiseAbs2().cwiseInverse()).asDiagonal();
  scaled_config.ideal.action.precision *= 1e3 / (action_unit * action_unit);

  TestController controller = CreateLazyController(plant.config, history);
  TestController scaled_controller = CreateLazyController(scaled_config, scaled_history);
  Vector state = MakeVector({-1, 0.1});
  for (int step = 0; step < 80; ++step) {
    const Vector action = controller.RunStep(step, state).action;
    ASSERT_NEAR(scaled_controller.RunStep(step, state.cwiseProduct(units)).action[0] / action_unit,
                action[0], 1e-4)
        << step;
    state = plant.dynamics(state, action);
  }
}

TEST(LazyTest, DecisionRuleApproximatesPolicyLocally) {
  const Plant plant = CreateVanDerPol();
  TestController controller = CreateLazyController(plant.config, RecordSeededHistory(plant));
  const Vector state = MakeVector({0.8, -0.3});
  const Policy policy = controller.RunStep(0, state).policy;
  EXPECT_NEAR((policy.rule.offset - policy.rule.gain * state)[0], policy.mean[0], 1e-12);
  const Vector nearby_state = state + MakeVector({0.03, 0.05});
  const double nearby_action = controller.RunStep(0, nearby_state).action[0];
  EXPECT_NEAR((policy.rule.offset - policy.rule.gain * nearby_state)[0], nearby_action,
              0.25 * std::abs(nearby_action - policy.mean[0]));
}

TEST(LazyTest, PlanningWithRateLimitOutperformsClipping) {
  Plant plant = CreateVanDerPol();
  const std::vector<Episode> history = RecordSeededHistory(plant);
  TestController unlimited_controller = CreateLazyController(plant.config, history);
  plant.config.limits.max_change[0] = 0.05;
  TestController limited_controller = CreateLazyController(plant.config, history);
  double previous_action = 0;
  const double clipped_cost = ComputeTotalCost(plant, [&](int step, const Vector& state) {
    const double unclamped_action = unlimited_controller.RunStep(step, state).action[0];
    previous_action =
        step == 0 ? unclamped_action
                  : std::clamp(unclamped_action, previous_action - 0.05, previous_action + 0.05);
    return MakeVector({previous_action});
  });
  const double planned_cost = ComputeTotalCost(plant, [&](int step, const Vector& state) {
    Vector action = limited_controller.RunStep(step, state).action;
    EXPECT_TRUE(step == 0 || std::abs(action[0] - previous_action) < 0.05 + 1e-12);
    previous_action = action[0];
    return action;
  });
  EXPECT_LT(planned_cost, 0.9 * clipped_cost);
}

TEST(LazyTest, BoundsActionAndReportsStatusOutsideDataSupport) {
  const Plant plant = CreateHelicopter();
  RandomEngine random(1);
  const std::vector<Episode> history = RecordPdHistory(plant, 1000, random);
  double max_logged_action = 0;
  for (const Episode& episode : history) {
    max_logged_action = std::max(max_logged_action, episode.actions.cwiseAbs().maxCoeff());
  }
  const Decision decision =
      CreateLazyController(plant.config, history).RunStep(0, MakeVector({500, 0, 0, 0}));
  EXPECT_EQ(decision.policy.status, DecisionStatus::kNoSimilarState);
  EXPECT_LT(decision.action[0], 0);
  EXPECT_LE(decision.action.cwiseAbs().maxCoeff(), max_logged_action);
  EXPECT_EQ(CreateLazyController(plant.config, {}).RunStep(0, Vector::Zero(4)).policy.status,
            DecisionStatus::kNoSimilarState);
}

TEST(LazyTest, FollowsBehaviorPolicyBackToDataSupportOfNonlinearPlant) {
  const Plant plant = CreateReactor();
  RandomEngine random(1);
  const auto dithered_law = [&](int /*step*/, const Vector& x) {
    return MakeVector({std::clamp(300 - 80 * (x[0] - 0.5) - 4 * (x[1] - 350) + SampleNormal(random),
                                  280.0, 320.0)});
  };
  std::vector<Episode> history(40);
  for (Episode& episode : history) {
    episode = RecordEpisode(plant, plant.SampleInitialState(random), 50, dithered_law, random);
  }
  TestController controller = CreateLazyController(plant.config, history);
  const Vector cold_state = MakeVector({0.97, 305});
  EXPECT_EQ(controller.RunStep(0, cold_state).policy.status, DecisionStatus::kNoSimilarState);
  EXPECT_NEAR(SimulateFinalState(plant, cold_state, controller, 200)[1], 350, 1);
}

TEST(LazyTest, FollowsBehaviorPolicyWithoutExcitation) {
  const Plant plant = CreateLinearPlant();
  const auto saturating_law = [](int /*step*/, const Vector& x) {
    return MakeVector({std::clamp(-0.6 * x[0] + 0.1 * x[1], -1.0, 1.0)});
  };
  RandomEngine random(1);
  std::vector<Episode> history(40);
  for (Episode& episode : history) {
    episode = RecordEpisode(plant, plant.SampleInitialState(random), 20, saturating_law, random);
  }
  const Decision decision =
      CreateLazyController(plant.config, history).RunStep(0, MakeVector({0.5, 0.2}));
  EXPECT_EQ(decision.policy.status, DecisionStatus::kUnexplored);
  EXPECT_NEAR(decision.action[0], -0.28, 1e-6);
}

TEST(LazyTest, OptimizesOneActionWhileAnotherIsUnexplored) {
  Plant plant = CreateHelicopter();
  RandomEngine random(1);
  const auto partly_excited_law = [&](int /*step*/, const Vector& x) {
    return MakeVector(
        {-0.3 * x[0] - 0.1 * x[1] + 0.1 * SampleNormal(random), -0.5 * x[2] - 0.02 * x[3]});
  };
  std::vector<Episode> history(40);
  for (Episode& episode : history) {
    episode =
        RecordEpisode(plant, plant.SampleInitialState(random), 50, partly_excited_law, random);
  }
  const Policy policy =
      CreateLazyController(plant.config, history).RunStep(0, MakeVector({0.5, 0, 0.4, 0})).policy;
  EXPECT_EQ(policy.status, DecisionStatus::kUnexplored);
  EXPECT_THAT(policy.status_message, testing::HasSubstr("action 2 "));
  EXPECT_NEAR(policy.rule.gain(0, 0), 0.8, 0.05);
  EXPECT_NEAR(policy.mean[1], -0.2, 1e-3);
}

TEST(LazyTest, IsRobustToMeasurementOutliers) {
  const Plant plant = CreateTanks();
  std::vector<Episode> history = RecordSeededHistory(plant);
  TestController clean_controller = CreateLazyController(plant.config, history);
  for (size_t i = 0; i < history.size(); i += 4) {
    history[i].outputs(10, 1) = 1023.75;
    history[i + 1].outputs.block(20, 0, 5, 1).setConstant(-127);
    history[i + 2].outputs(30, 1) = 0;
  }
  TestController corrupted_controller = CreateLazyController(plant.config, history);
  EXPECT_LT(ComputeTotalCost(plant, corrupted_controller.GetControlLaw(plant)),
            1.01 * ComputeTotalCost(plant, clean_controller.GetControlLaw(plant)));
  EXPECT_EQ(corrupted_controller.RunStep(0, MakeVector({0.3, 1023.75})).policy.status,
            DecisionStatus::kNoSimilarState);
}

// A point mass whose acceleration is a function of its position, its velocity and the action.
Plant CreatePointMass(double (*acceleration)(double x, double velocity, double force)) {
  Plant plant = CreateVanDerPol();
  plant.dynamics = [=](const Vector& x, const Vector& a) {
    const double velocity = x[1] + 0.1 * acceleration(x[0], x[1], a[0]);
    return MakeVector({x[0] + 0.1 * velocity, velocity});
  };
  plant.max_initial_state.setConstant(0.15);
  plant.min_initial_state = -plant.max_initial_state;
  plant.noise_std.setConstant(0.002);
  return plant;
}

TEST(LazyTest, IsRobustToDivergentEpisodes) {
  const Plant nonlinear_saddle = CreatePointMass([](double x, double velocity, double force) {
    return 0.5 * x + 0.4 * std::sin(2 * x) - 0.3 * std::tanh(3 * velocity) +
           force * (1 + 0.4 * force);
  });
  const Plant unstable_oscillator = CreatePointMass([](double x, double velocity, double force) {
    return 0.8 * velocity - 2 * x - std::sin(2 * x) + force;
  });
  Plant magnetic_levitator = CreatePointMass([](double x, double /*velocity*/, double force) {
    return 1 - (1 - force) / std::pow(1 + x, 2);
  });
  magnetic_levitator.dynamics = [unconstrained = magnetic_levitator.dynamics](const Vector& x,
                                                                              const Vector& a) {
    const Vector next = unconstrained(x, a);
    return next[0] > -0.5 ? next : MakeVector({-0.5, 0});  // A mechanical stop at the magnet.
  };
  for (const Plant& plant : {nonlinear_saddle, unstable_oscillator, magnetic_levitator}) {
    TestController reference_controller =
        CreateLazyController(plant.config, RecordSeededHistory(plant, 2000, 10));
    const double cost = ComputeTotalCost(plant, reference_controller.GetControlLaw(plant));
    for (const int transition_count : {6000, 40'000}) {
      TestController controller =
          CreateLazyController(plant.config, RecordSeededHistory(plant, transition_count, 200));
      EXPECT_LT(ComputeTotalCost(plant, controller.GetControlLaw(plant)), 1.1 * cost)
          << transition_count;
    }
  }
}

TEST(LazyTest, LearnsFromOnsetOfOneGrowingOscillation) {
  const Plant plant = CreatePointMass(
      [](double x, double velocity, double force) { return 0.8 * velocity - 2 * x + force; });
  for (uint64_t seed = 0; seed < 8; ++seed) {
    RandomEngine random(seed);
    TestController controller =
        CreateLazyController(plant.config, RecordRandomHistory(plant, 1000, random, 1000));
    EXPECT_LT(SimulateFinalState(plant, MakeVector({0.2, 0}), controller, 200).norm(), 0.02)
        << seed;
  }
}

TEST(LazyTest, DoesNotClassifyDrivenDoubleIntegratorAsDivergent) {
  Plant plant =
      CreatePointMass([](double /*x*/, double /*velocity*/, double force) { return force; });
  plant.max_initial_state.setZero();
  plant.min_initial_state.setZero();
  for (const int hold_steps : {1, 20, 1'000'000}) {
    for (const int episode_steps : {10, 40, 400}) {
      plant.mean_hold_steps = hold_steps;
      const auto index = BuildTransitionIndex({plant.config.signals, 1},
                                              RecordSeededHistory(plant, 4000, episode_steps));
      EXPECT_GT(index->SampleTransitions().size(), 3800) << hold_steps << " " << episode_steps;
    }
  }
}

TEST(LazyTest, BalancesCartPoleWithBinaryActionFromHistoryWithFullRotations) {
  const Plant plant = CreateCartPole();
  TestController controller =
      CreateLazyController(plant.config, RecordSeededHistory(plant, 5000, 100));
  EXPECT_LT(std::abs(SimulateFinalState(plant, MakeVector({0.02, 0, 0.03, 0}), controller, 100)[2]),
            0.03);
}

TEST(LazyTest, StartsUpReactorFromEpisodesThatEndInTrips) {
  constexpr double kTripTemperature = 400;
  Plant plant = CreateReactor();
  plant.config.ideal.state.precision = MakeVector({400, 0.25}).asDiagonal();
  plant.max_initial_state = MakeVector({0.9, 342});
  for (uint64_t seed = 0; seed < 6; ++seed) {
    RandomEngine random(seed);
    std::vector<Episode> history = RecordRandomHistory(plant, 4000, random);
    for (auto& [outputs, disturbances, actions] : history) {
      Index step_count = 1;
      while (step_count < actions.rows() && outputs(step_count, 1) < kTripTemperature) ++step_count;
      outputs.conservativeResize(step_count + 1, Eigen::NoChange);
      disturbances.resize(step_count + 1, 0);
      actions.conservativeResize(step_count, Eigen::NoChange);
    }
    TestController controller = CreateLazyController(plant.config, history);
    const Episode startup = RecordEpisode(plant, MakeVector({0.877, 324.5}), 100,
                                          controller.GetControlLaw(plant), random);
    EXPECT_LT(startup.outputs.col(1).maxCoeff(), kTripTemperature) << seed;
    EXPECT_NEAR(startup.outputs(100, 1), 350, 1) << seed;
  }
}

TEST(LazyTest, ForgettingFavorsRecentTransitions) {
  Plant plant = CreateLinearPlant();
  std::vector<Episode> history = RecordSeededHistory(plant, 3000);
  plant.dynamics = [dynamics = plant.dynamics](const Vector& x, const Vector& a) {
    return dynamics(x, -a);
  };
  const std::vector<Episode> recent_history = RecordSeededHistory(plant, 500);
  history.insert(history.end(), recent_history.begin(), recent_history.end());
  const Vector state = MakeVector({0.5, 0.5});
  const double expected_action =
      CreateLazyController(plant.config, recent_history).RunStep(0, state).action[0];
  EXPECT_LT(
      CreateLazyController(plant.config, history).RunStep(0, state).action[0] * expected_action, 0);
  plant.config.options.forgetting = 0.99;
  EXPECT_NEAR(CreateLazyController(plant.config, history).RunStep(0, state).action[0],
              expected_action, 0.05 * expected_action);
}

TEST(LazyTest, TracksSetpointChangesAndReportsUnreachableSetpoint) {
  Plant plant = CreateTanks();
  plant.config.ideal.action.mean.reset();
  plant.config.options.offset_free.reset();
  TestController controller = CreateLazyController(plant.config, RecordSeededHistory(plant));
  const auto leaking_dynamics = [dynamics = plant.dynamics](const Vector& x, const Vector& a) {
    return Vector(dynamics(x, a) - MakeVector({0, 0.002}));
  };
  plant.dynamics = leaking_dynamics;
  for (const double level : {0.15, 0.7}) {
    controller.observation.setpoint = MakeVector({0, level});
    EXPECT_NEAR(SimulateFinalState(plant, MakeVector({0.4, 0.4}), controller, 400)[1], level, 1e-3);
  }
  controller.observation.setpoint = MakeVector({0, 9});
  const Decision& decision = controller.RunStep(0, MakeVector({0.7, 0.7}));
  EXPECT_EQ(decision.policy.status, DecisionStatus::kUnreachable);
  EXPECT_EQ(decision.action[0], 1);
}

TEST(LazyTest, AnticipatesPreviewedSetpoint) {
  Plant plant = CreateTanks();
  plant.config.ideal.action.mean.reset();
  TestController controller = CreateLazyController(plant.config, RecordSeededHistory(plant));
  const Vector equilibrium = MakeVector({0.25, 0.25});
  EXPECT_NEAR(controller.RunStep(0, equilibrium).action[0], 0.25, 0.05);
  controller.observation.preview = RowMatrix::Constant(5, 2, 0.25);
  controller.observation.preview(4, 1) = 0.4;
  EXPECT_GT(controller.RunStep(0, equilibrium).action[0], 0.6);
}

TEST(LazyTest, AppliesDisturbanceFeedforward) {
  Plant plant = CreateTanks();
  plant.config.ideal.action.mean.reset();
  const auto nominal_dynamics = plant.dynamics;
  const auto set_load = [&](double load) {
    plant.dynamics = [&, load](const Vector& x, const Vector& a) {
      return nominal_dynamics(x, a * (1 - load));
    };
  };
  RandomEngine random(1);
  std::vector<Episode> history;
  for (int i = 0; i < 80; ++i) {
    const double load = SampleUniform(random, 0, 0.6);
    set_load(load);
    history.push_back(RecordRandomHistory(plant, 40, random, 40).front());
    history.back().disturbances.setConstant(41, 1, load);
  }
  plant.config.signals.disturbance_count = 1;
  TestController controller = CreateLazyController(plant.config, history);
  for (const double load : {0.1, 0.5}) {
    controller.observation.disturbances = MakeVector({load});
    EXPECT_NEAR(controller.RunStep(0, MakeVector({0.25, 0.25})).action[0], 0.25 / (1 - load), 0.04);
  }
}

TEST(LazyTest, RecoversUnmeasuredVelocityFromLags) {
  Plant plant = CreateVanDerPol();
  plant.noise_std.setZero();
  plant.output_function = [](const Vector& x) { return Vector(x.head(1)); };
  plant.config.signals.output_count = 1;
  plant.config.ideal.state = {MakeVector({0}), MakeVector({1}), MakeVector({0})};
  plant.config.ideal.action.feedback = MakeVector({0});
  const std::vector<Episode> history = RecordSeededHistory(plant);
  EXPECT_EQ(SelectLocalModelLagCount(plant.config.signals, history, 6, 6), 2);
  TestController controller = CreateLazyController(plant.config, history, 2);
  EXPECT_LT(SimulateFinalState(plant, MakeVector({2, 0}), controller, 200).norm(), 0.01);

  EXPECT_EQ(SelectLocalModelLagCount(CreateVanDerPol().config.signals,
                                     RecordSeededHistory(CreateVanDerPol()), 6, 6),
            1);
}

TEST(LazyTest, FollowsIdealFeedbackAtHighActionPrecision) {
  Plant plant = CreateVanDerPol();
  plant.config.ideal.action.feedback = MakeVector({-0.5, -2}).transpose();
  plant.config.ideal.action.precision *= 1e5;
  EXPECT_NEAR(CreateLazyController(plant.config, RecordSeededHistory(plant))
                  .RunStep(0, MakeVector({0.4, 0.1}))
                  .action[0],
              -0.4, 0.01);
}

TEST(LazyTest, OptimizesOverConfiguredHorizon) {
  Plant plant = CreateVanDerPol();
  plant.noise_std.setZero();
  plant.config.options.horizon = 1;
  const Vector state = MakeVector({1.5, 1});
  const auto compute_cost = [&](double action) {
    return plant.ComputeCost(plant.dynamics(state, MakeVector({action})), MakeVector({action}));
  };
  const double action =
      CreateLazyController(plant.config, RecordSeededHistory(plant)).RunStep(0, state).action[0];
  EXPECT_LT(compute_cost(action),
            std::min(compute_cost(action - 0.01), compute_cost(action + 0.01)));

  plant.config.options.horizon = 301;
  EXPECT_THAT(GetLazyRegressorLayout(plant.config, 1).status().ToString(),
              testing::HasSubstr("session.horizon"));
}

}  // namespace
}  // namespace fpd::control::lazy_fixture
