#include "server/control/model/arx_model.h"

#include <gtest/gtest.h>

#include "server/control/identification/arx/sample_series.h"
#include "server/control/identification/arx/series_statistics.h"
#include "tests/support/control/adaptive_fixture.h"

namespace fpd::control::adaptive_fixture {
namespace {

TEST(ConvertStateSpaceToArx, IsExactOnceTheLagsDetermineTheHiddenStates) {
  LinearPlant plant = CreateKarnyPlant();
  plant.output_count = 1;
  plant.noise_factor.setZero();
  plant.constant = Vector{{1, -2, 0.5}};
  const LinearModel model{plant.A, plant.B, Matrix(3, 0), plant.constant, Matrix::Identity(1, 3)};
  EXPECT_FALSE(ConvertStateSpaceToArx(plant.signals(), model, 2).is_exact);
  const ArxModel arx = ConvertStateSpaceToArx(plant.signals(), model, 3);
  EXPECT_TRUE(arx.is_exact);
  const SampleSeries series(plant.signals(), {plant.SimulateEpisode(40, 1)});
  EXPECT_LT(ComputeResiduals(series, arx.coefficients).norm(), 1e-8);
}

TEST(ConvertArxToStateSpace, AssignsEachCoefficientToItsSignalAndLag) {
  // y' = 1 + 2 y(t) + 3 a(t) + 4 d(t) + 5 y(t-1) + 6 a(t-1) + 7 d(t-1).
  const Matrix coefficients = Vector::LinSpaced(7, 1, 7);
  const LinearModel model = ConvertArxToStateSpace({1, 1, 1}, coefficients, Matrix{{0.5}});
  // The state is (y(t), y(t-1), a(t-1), d(t-1)).
  const LinearModel expected{.A = Matrix{{2, 5, 6, 7}, {1, 0, 0, 0}, {0, 0, 0, 0}, {0, 0, 0, 0}},
                             .B = Vector{{3, 0, 1, 0}},
                             .E = Vector{{4, 0, 0, 1}},
                             .constant = Vector{{1, 0, 0, 0}},
                             .C = Matrix::Identity(1, 4),
                             .noise = Vector{{0.5, 0, 0, 0}}.asDiagonal()};
  EXPECT_TRUE(model == expected);
}

}  // namespace
}  // namespace fpd::control::adaptive_fixture
