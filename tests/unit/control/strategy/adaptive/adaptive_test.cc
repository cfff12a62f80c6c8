#include "server/control/strategy/adaptive/adaptive.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "server/control/math/dense.h"
#include "server/control/strategy/exact/exact.h"
#include "tests/support/control/adaptive_fixture.h"

namespace fpd::control::adaptive_fixture {
namespace {

std::shared_ptr<const LinearDynamics> CreateTrueDynamics(const LinearPlant& plant) {
  const Index n = plant.A.rows();
  const Index hidden_state_count = plant.output_count < n ? n : 0;
  return std::make_shared<LinearDynamics>(
      StateLayout::CreateForDelay(plant.signals(), hidden_state_count, 0),
      LinearModel{.A = plant.A,
                  .B = plant.B,
                  .E = Matrix(n, 0),
                  .constant = plant.constant,
                  .C = Matrix::Identity(plant.output_count, n),
                  .noise = Multiply(plant.noise_factor, plant.noise_factor.transpose())});
}

Matrix ComputeExactGain(const LinearPlant& plant, StrategyConfig config) {
  config.dynamics = CreateTrueDynamics(plant);
  Controller controller(config, CreateLagStateEstimator(config.signals, 1),
                        *CreateExactStrategy(config));
  return controller.ComputeDesign().policy.rule.gain;
}

// Returns the relative error in the Frobenius norm.
double ComputeGainError(const Decision& decision, const Matrix& expected) {
  const Matrix& gain = decision.policy.rule.gain;
  return gain.cols() == expected.cols() ? (gain - expected).norm() / expected.norm() : INFINITY;
}

LinearPlant CreateFirstOrderPlant() {
  return {.A = Matrix{{0.9}}, .B = Matrix{{0.5}}, .noise_factor = Matrix{{0.05}}};
}

StrategyConfig CreateScalarConfig(uint64_t seed = 1) {
  return CreateConfig({1, 1, 0}, Matrix{{1}}, Matrix{{1}}, seed);
}

TEST(AdaptiveStrategy, StartsFromAModelAndCorrectsAWrongOne) {
  StrategyConfig config = CreateScalarConfig();
  LinearPlant plant = CreateFirstOrderPlant();
  config.dynamics = CreateTrueDynamics(plant);
  EXPECT_LT(ComputeGainError(AdaptiveLoop(config).RunSteps(plant), ComputeExactGain(plant, config)),
            1e-9);
  plant.B *= -1;
  EXPECT_LT(
      ComputeGainError(AdaptiveLoop(config).RunSteps(plant, 200), ComputeExactGain(plant, config)),
      0.05);
}

TEST(AdaptiveStrategy, DerivesTheLagCountFromAModelWithADelay) {
  StrategyConfig config = CreateScalarConfig();
  LinearPlant plant = CreateDelayPlant(4);
  config.dynamics = CreateTrueDynamics(plant);
  AdaptiveLoop loop(config);
  loop.RunSteps(plant, 200);
  EXPECT_EQ(loop.GetDiagnostic("lags"), 5);
  EXPECT_LT(std::abs(plant.x[0]), 1);
}

TEST(AdaptiveStrategy, StartsFromHistory) {
  LinearPlant plant = CreateKarnyPlant();
  AdaptiveLoop loop(CreateKarnyConfig(1), {CreateKarnyPlant().SimulateEpisode(5000, 1)});
  EXPECT_LT(ComputeGainError(loop.RunSteps(plant), ComputeExactGain(plant, CreateKarnyConfig(1))),
            0.05);
}

TEST(AdaptiveStrategy, IdentifiesADelayOnlineAndReachesTheSetpoint) {
  for (int seed = 0; seed < 5; ++seed) {
    StrategyConfig config = CreateScalarConfig(seed);
    config.options.sample = false;
    config.ideal.state.mean = Vector{{3}};
    config.limits = {Vector{{0}}, Vector{{4}}, Vector{{1}}};
    LinearPlant plant = CreateDelayPlant(4);
    AdaptiveLoop loop(config);
    double previous_action = loop.RunSteps(plant).action[0];
    for (int t = 0; t < 500; ++t) {
      const double action = loop.RunSteps(plant).action[0];
      ASSERT_TRUE(action >= 0 && action <= 4 && std::abs(action - previous_action) <= 1 + 1e-12);
      previous_action = action;
    }
    EXPECT_GE(loop.GetDiagnostic("lags"), 5);
    EXPECT_NEAR(plant.x[0], 3, 0.2);
  }
}

// Three first-order lags in series with unit gain, and a delay. Their time constants, in steps, are
// `time_constant` divided by 1, 3 and 9.
LinearPlant CreateThirdOrderPlant(double time_constant, Index delay) {
  const Index n = 3 + delay;
  LinearPlant plant{Matrix::Zero(n, n), Matrix::Zero(n, 1), 0.002 * Matrix::Identity(n, 1), 1};
  for (Index i = 0; i < n; ++i) {
    plant.A(i, i) = i < 3 ? std::exp(-std::pow(3, i) / time_constant) : 0;
    (i + 1 < n ? plant.A(i, i + 1) : plant.B(i, 0)) = 1 - plant.A(i, i);
  }
  return plant;
}

TEST(AdaptiveStrategy, LimitsOvershootOnAnUnknownStablePlant) {
  uint64_t seed = 0;
  for (const double time_constant : {3.0, 10.0, 30.0, 100.0}) {
    for (const Index delay : {0, 3, 6}) {
      for (const bool sample : {false, true}) {
        StrategyConfig config = CreateConfig({1, 1, 0}, Matrix{{100}}, Matrix{{1}}, ++seed);
        config.options.sample = sample;
        config.ideal.state.mean = Vector{{2}};
        LinearPlant plant = CreateThirdOrderPlant(time_constant, delay);
        AdaptiveLoop loop(config);
        double peak = 0;
        for (int t = 0; t < 500; ++t) {
          loop.RunSteps(plant);
          peak = std::max(peak, std::abs(plant.x[0]));
        }
        EXPECT_LT(peak, 3 * 2) << seed;
        EXPECT_NEAR(plant.x[0], 2, 0.4) << seed;
      }
    }
  }
}

TEST(AdaptiveStrategy, GainDoesNotDriftAtAConstantSetpoint) {
  StrategyConfig config = CreateConfig({1, 1, 0}, Matrix{{100}}, Matrix{{1}}, 1);
  config.options.sample = false;
  config.ideal.state.mean = Vector{{2}};
  LinearPlant plant = CreateThirdOrderPlant(60, 0);
  NormalGenerator generator(1);
  Episode episode = LinearPlant(plant).SimulateEpisode(1500, 1);
  episode.outputs += 0.01 * generator.SampleVector(1501);
  AdaptiveLoop loop(config, {episode});
  const auto run_steps = [&](int step_count) {
    for (int t = 0; t < step_count; ++t) {
      plant.ApplyAction(
          loop.DecideAction(plant.GetOutputs() + 0.01 * generator.SampleVector(1)).action,
          generator);
    }
    return loop.DecideAction(plant.GetOutputs());
  };
  const Matrix early_gain = run_steps(3000).policy.rule.gain;
  EXPECT_LT(ComputeGainError(run_steps(60'000), early_gain), 0.05);
}

TEST(AdaptiveStrategy, LearnsFromTheActionsOfAnotherController) {
  LinearPlant plant = CreateFirstOrderPlant();
  AdaptiveLoop loop(CreateScalarConfig());
  NormalGenerator generator(1);
  for (int t = 0; t < 300; ++t) {
    loop.DecideAction(plant.x);
    loop.observation.applied_action = 0.3 * generator.SampleVector(1) - 0.2 * plant.x;
    plant.ApplyAction(loop.observation.applied_action, generator);
  }
  EXPECT_LT(
      ComputeGainError(loop.DecideAction(plant.x), ComputeExactGain(plant, CreateScalarConfig())),
      0.05);
}

TEST(AdaptiveStrategy, RejectsAnOutlierAtAnyStep) {
  for (const int outlier_step : {10, 60, 1500}) {
    for (const double outlier : {3.0, 1e4, 1e200}) {
      StrategyConfig config = CreateScalarConfig();
      config.limits.min[0] = -5;
      config.limits.max[0] = 5;
      LinearPlant plant = CreateFirstOrderPlant();
      AdaptiveLoop loop(config);
      NormalGenerator generator(2);
      loop.RunSteps(plant, outlier_step);
      plant.ApplyAction(loop.DecideAction(plant.x.array() + outlier).action, generator);
      EXPECT_LT(ComputeGainError(loop.RunSteps(plant, 50), ComputeExactGain(plant, config)), 0.05)
          << outlier_step << " " << outlier;
      EXPECT_EQ(loop.GetDiagnostic("changes"), 0);
    }
  }
}

TEST(AdaptiveStrategy, TracksDriftWithAndWithoutForgetting) {
  for (const double forgetting : {1.0, 0.98}) {
    StrategyConfig config = CreateScalarConfig();
    config.options.forgetting = forgetting;
    LinearPlant plant = CreateFirstOrderPlant();
    AdaptiveLoop loop(config);
    loop.RunSteps(plant, 2000);
    for (int t = 0; t < 3000; ++t) {
      plant.B(0) += 5e-4;
      loop.RunSteps(plant);
    }
    EXPECT_LT(ComputeGainError(loop.RunSteps(plant), ComputeExactGain(plant, config)), 0.05);
  }
}

TEST(AdaptiveStrategy, IgnoresRepeatedTransitionsThatContradictTheModel) {
  StrategyConfig config = CreateScalarConfig();
  config.options.forgetting = 0.98;
  LinearPlant plant = CreateFirstOrderPlant();
  AdaptiveLoop loop(config);
  const Matrix learned_gain = loop.RunSteps(plant, 300).policy.rule.gain;
  for (int t = 0; t < 1000; ++t) {
    loop.DecideAction(Vector::Ones(1));
    loop.observation.applied_action = Vector::Ones(1);
  }
  EXPECT_LT(ComputeGainError(loop.DecideAction(Vector::Ones(1)), learned_gain), 0.01);
}

TEST(AdaptiveStrategy, KeepsTheGainAfterALoadChange) {
  StrategyConfig config = CreateScalarConfig();
  config.options.sample = false;
  config.ideal.state.mean = Vector{{1}};
  LinearPlant plant = CreateFirstOrderPlant();
  AdaptiveLoop loop(config, {CreateFirstOrderPlant().SimulateEpisode(2000, 1)});
  loop.RunSteps(plant, 100);
  plant.constant[0] = 2;
  EXPECT_LT(ComputeGainError(loop.RunSteps(plant, 150), ComputeExactGain(plant, config)), 0.05);
  EXPECT_NEAR(plant.x[0], 1, 0.2);
}

TEST(AdaptiveStrategy, AppliesDisturbanceFeedforward) {
  StrategyConfig config = CreateConfig({1, 1, 1}, Matrix{{1e4}}, Matrix{{1}}, 1);
  LinearPlant plant = CreateFirstOrderPlant();
  AdaptiveLoop loop(config);
  NormalGenerator generator(3);
  double mean_square = 0;
  for (int t = 0; t < 400; ++t) {
    loop.observation.disturbances = 20 + generator.SampleVector(1).array();
    plant.constant = 0.3 * (loop.observation.disturbances.array() - 20);
    loop.RunSteps(plant);
    if (t >= 200) mean_square += plant.x.squaredNorm() / 200;
  }
  EXPECT_LT(std::sqrt(mean_square), 0.07);  // The noise alone gives 0.05, and the disturbance 0.3.
}

TEST(AdaptiveStrategy, IsInvariantToSignalScalesAndOffsets) {
  const Vector output_scale{{1e3, 1e-2, 7}};
  const Vector output_offset{{5e4, -3, 100}};
  constexpr double kActionScale = 1e-3;
  constexpr double kActionOffset = 0.5;
  StrategyConfig config = CreateKarnyConfig(1);
  config.options.offset_free = false;
  config.ideal.action.mean = Vector::Zero(1);
  StrategyConfig scaled_config = config;
  scaled_config.ideal.state.mean = output_offset;
  scaled_config.ideal.state.precision.array() /=
      Multiply(output_scale, output_scale.transpose()).array();
  scaled_config.ideal.action.mean = Vector{{kActionOffset}};
  scaled_config.ideal.action.precision /= kActionScale * kActionScale;

  LinearPlant plant = CreateKarnyPlant();
  AdaptiveLoop loop(config);
  AdaptiveLoop scaled_loop(scaled_config);
  for (int t = 0; t < 200; ++t) {
    const double action =
        scaled_loop.DecideAction(output_offset + output_scale.cwiseProduct(plant.x)).action[0];
    ASSERT_NEAR((action - kActionOffset) / kActionScale, loop.RunSteps(plant).action[0], 1e-5) << t;
  }
}

TEST(AdaptiveStrategy, ResumesBitForBitFromAnyCheckpoint) {
  StrategyConfig config = CreateScalarConfig();
  config.ideal.state.mean = Vector{{1}};
  config.options.forgetting = 0.999;
  LinearPlant plant = CreateDelayPlant(2);
  const std::vector<Episode> history = {CreateDelayPlant(2).SimulateEpisode(6, 1)};
  AdaptiveLoop loop(config, history);
  AdaptiveLoop restored(config);
  for (int t = 0; t < 1500; ++t) {
    if (t == 150) plant.B *= -1;
    if (t < 200 || t % 97 == 0) {
      Archive saved;
      loop.controller->SerializeState(saved);
      Archive archive(saved.entries());
      restored.controller = std::move(AdaptiveLoop(config).controller);
      restored.controller->SerializeState(archive);
      ASSERT_TRUE(archive.status().ok()) << archive.status();
    }
    const Vector action = restored.DecideAction(plant.GetOutputs()).action;
    ASSERT_EQ(action[0], loop.RunSteps(plant).action[0]) << t;
  }
  EXPECT_GE(loop.GetDiagnostic("changes"), 1);
  EXPECT_GE(loop.GetDiagnostic("lags"), 3);
}

TEST(AdaptiveStrategy, RestoreFailsIfAnyKeyIsMissing) {
  LinearPlant plant = CreateDelayPlant(2);
  StrategyConfig config = CreateScalarConfig();
  config.dynamics = CreateTrueDynamics(plant);
  Archive saved;
  (*CreateAdaptiveStrategy(config, 5, {plant.SimulateEpisode(200, 1)}))->SerializeState(saved);
  for (const auto& [key, entry] : saved.entries()) {
    Archive::Entries entries = saved.entries();
    entries.erase(key);
    Archive archive(std::move(entries));
    (*CreateAdaptiveStrategy(config, 1, {}))->SerializeState(archive);
    EXPECT_EQ(archive.status().code(), absl::StatusCode::kDataLoss) << key;
  }
}

TEST(AdaptiveStrategy, ReportsAnActionWithZeroGain) {
  LinearPlant plant = CreateFirstOrderPlant();
  plant.B.setZero();
  StrategyConfig config = CreateScalarConfig();
  config.limits.max_change[0] = 0.1;
  AdaptiveLoop loop(config);
  EXPECT_EQ(loop.RunSteps(plant, 20).policy.status, DecisionStatus::kOk);
  EXPECT_EQ(loop.RunSteps(plant, 100).policy.status, DecisionStatus::kUnexplored);
}

}  // namespace
}  // namespace fpd::control::adaptive_fixture
