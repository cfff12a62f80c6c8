#include "server/control/identification/arx/identification.h"

#include <gtest/gtest.h>

#include <cmath>

#include "tests/support/control/adaptive_fixture.h"

namespace fpd::control::adaptive_fixture {
namespace {

TEST(IdentifyArxModel, IsRobustToOutliers) {
  LinearPlant plant = CreateKarnyPlant();
  Episode episode = plant.SimulateEpisode(1000, 1);
  const IdentificationResult expected = *IdentifyArxModel(plant.signals(), {episode}, {});
  EXPECT_EQ(expected.outlier_step_count, 0);
  episode.outputs(100, 0) = 1e300;
  episode.outputs(300, 1) = -5000;
  episode.outputs(400, 2) += 8;
  episode.outputs.block(600, 2, 50, 1).setConstant(1023.75);
  const IdentificationResult result = *IdentifyArxModel(plant.signals(), {episode}, {});
  ASSERT_EQ(result.lag_count, 1);
  EXPECT_LT((result.coefficients - expected.coefficients).rightCols(4).norm(), 0.03);
}

TEST(IdentifyArxModel, ReportsCalibratedStandardErrors) {
  constexpr int kSeedCount = 100;
  double gain_chi_squared = 0;
  double pole_chi_squared = 0;
  for (int seed = 0; seed < kSeedCount; ++seed) {
    LinearPlant plant{.A = Matrix{{0.8}}, .B = Matrix{{1}}, .noise_factor = Matrix{{0.5}}};
    const IdentificationResult result =
        *IdentifyArxModel(plant.signals(), {plant.SimulateEpisode(300, seed)}, 1);
    gain_chi_squared +=
        std::pow((result.gains->values(0) - 5) / result.gains->standard_errors(0), 2);
    pole_chi_squared += std::pow((result.coefficients(1) - 0.8) / result.coefficient_std(1), 2);
  }
  EXPECT_NEAR(gain_chi_squared / kSeedCount, 1, 0.4);
  EXPECT_NEAR(pole_chi_squared / kSeedCount, 1, 0.4);
}

}  // namespace
}  // namespace fpd::control::adaptive_fixture
