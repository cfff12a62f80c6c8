#include "server/control/strategy/replay/replay.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "tests/support/control/lazy_fixture.h"

namespace fpd::control::lazy_fixture {
namespace {

// Two episodes from the origin. Action -1 has the lower cost over one step, and action 1 over two.
std::vector<Episode> CreateBranchingHistory() {
  const auto create_episode = [](double action, double first_output, double second_output) {
    Episode episode{RowMatrix::Zero(3, 2), RowMatrix(3, 0), RowMatrix::Zero(2, 1)};
    episode.outputs.col(0) = MakeVector({0, first_output, second_output});
    episode.actions(0, 0) = action;
    return episode;
  };
  return {create_episode(-1, 1, 3), create_episode(1, 2, 0)};
}

TEST(ReplayTest, SelectsActionWithLowestCostOverHorizon) {
  StrategyConfig config = CreateVanDerPol().config;
  config.options.horizon = 2;
  EXPECT_EQ(CreateReplayController(config, CreateBranchingHistory())
                .RunStep(0, MakeVector({0, 0}))
                .action[0],
            1);
  config.options.horizon = 1;
  EXPECT_EQ(CreateReplayController(config, CreateBranchingHistory())
                .RunStep(0, MakeVector({0, 0}))
                .action[0],
            -1);
}

TEST(ReplayTest, WeightsFiniteActionSetByIdealDensity) {
  StrategyConfig config = CreateVanDerPol().config;
  config.options.horizon = 2;
  config.limits.choices = MakeVector({-1, 0, 1});
  const Vector probabilities = CreateReplayController(config, CreateBranchingHistory())
                                   .RunStep(0, MakeVector({0, 0}))
                                   .policy.probabilities;
  EXPECT_EQ(probabilities[1], 0);
  EXPECT_NEAR(probabilities.sum(), 1, 1e-12);
  EXPECT_NEAR(std::log(probabilities[2] / probabilities[0]), (1 + 9 - 4) / 2.0, 1e-9);
}

TEST(ReplayTest, ReportsNoSimilarState) {
  RandomEngine random(1);
  const Plant plant = CreateVanDerPol();
  TestController controller =
      CreateReplayController(plant.config, RecordRandomHistory(plant, 500, random));
  EXPECT_EQ(controller.RunStep(0, MakeVector({1, 1})).policy.status, DecisionStatus::kOk);
  const Decision& decision = controller.RunStep(0, MakeVector({100, 1}));
  EXPECT_EQ(decision.policy.status, DecisionStatus::kNoSimilarState);
  EXPECT_EQ(decision.action[0], 0);
  EXPECT_EQ(CreateReplayController(plant.config, {}).RunStep(0, MakeVector({1, 1})).policy.status,
            DecisionStatus::kNoSimilarState);
}

TEST(ReplayTest, RejectsForgettingAndNamesTheField) {
  StrategyConfig config = CreateVanDerPol().config;
  config.options.forgetting = 0.9;
  EXPECT_THAT(GetReplayRegressorLayout(config, 1).status().ToString(),
              testing::HasSubstr("session.forgetting"));
}

}  // namespace
}  // namespace fpd::control::lazy_fixture
