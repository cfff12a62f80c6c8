#include "server/control/identification/arx/lag_selection.h"

#include <gtest/gtest.h>

#include "tests/support/control/adaptive_fixture.h"

namespace fpd::control::adaptive_fixture {
namespace {

TEST(SelectLagCounts, SelectsOneLagIfTheFullStateIsMeasured) {
  for (int seed = 0; seed < 10; ++seed) {
    for (const Index step_count : {0, 3, 20, 100, 1000}) {
      LinearPlant plant = CreateKarnyPlant();
      const Episode episode = plant.SimulateEpisode(step_count, seed);
      EXPECT_EQ(SelectLagCounts(plant.signals(), {episode}).for_control, 1);
    }
  }
}

TEST(SelectLagCounts, FindsALongDelayDespiteAnOutlier) {
  LinearPlant plant = CreateDelayPlant(30);
  Episode episode = plant.SimulateEpisode(1500, 1);
  episode.outputs(700, 0) = 1e6;
  const int lag_count = SelectLagCounts(plant.signals(), {episode}).for_control;
  EXPECT_GE(lag_count, 31);
  EXPECT_LE(lag_count, 34);
}

}  // namespace
}  // namespace fpd::control::adaptive_fixture
