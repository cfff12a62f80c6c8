#include "server/control/identification/local/local_model_fit.h"

#include <gtest/gtest.h>

#include "tests/support/control/lazy_fixture.h"

namespace fpd::control::lazy_fixture {
namespace {

// A plant with two output lags, a delayed action, and a disturbance.
double ComputeNextOutput(const Vector& stage) {
  // The stage vector is (y, previous y, previous a, previous d, d, a).
  return 0.5 * stage[0] - 0.2 * stage[1] * stage[0] + 0.3 * stage[2] + 0.1 * stage[3] -
         0.2 * stage[4] + 0.1 * stage[5];
}

Episode RecordLaggedEpisode(Index step_count) {
  RandomEngine random(1);
  Episode episode{RowMatrix::Zero(step_count + 1, 1), RowMatrix::Zero(step_count + 1, 1),
                  RowMatrix::Zero(step_count, 1)};
  auto& [y, d, a] = episode;
  for (Index t = 1; t < step_count; ++t) {
    a(t) = SampleUniform(random, -1, 1);
    d(t) = SampleUniform(random, -1, 1);
    y(t + 1) = ComputeNextOutput(MakeVector({y(t), y(t - 1), a(t - 1), d(t - 1), d(t), a(t)}));
  }
  return episode;
}

TEST(LocalModelFitTest, PredictsAndLinearizesLaggedNonlinearPlant) {
  const RegressorLayout layout({1, 1, 1}, /*lag_count=*/2);
  const auto network =
      FitLocalModelNetwork(*BuildTransitionIndex(layout, {RecordLaggedEpisode(1000)}));
  ASSERT_NE(network, nullptr);
  EXPECT_FALSE(network->IsLinear());

  const Vector stage = MakeVector({0.2, -0.1, 0.4, -0.3, 0.5, -0.6});
  Vector next_state(layout.state_size());
  network->PredictState(stage, *network->CreateWorkspace(), next_state);
  EXPECT_NEAR(next_state[0], ComputeNextOutput(stage), 1e-3);
  EXPECT_EQ(Vector(next_state.tail(3)), MakeVector({0.2, -0.6, 0.5}));

  LinearModel model;
  network->LinearizeDynamics(stage, *network->CreateWorkspace(), model);
  const Vector linear_prediction =
      model.A * stage.head(4) + model.E * stage[4] + model.B * stage[5] + model.constant;
  EXPECT_LT((linear_prediction - next_state).norm(), 1e-12);
  EXPECT_NEAR(model.B(0, 0), 0.1, 1e-3);
  EXPECT_NEAR(model.E(0, 0), -0.2, 1e-3);
}

TEST(LocalModelFitTest, ReturnsNullForTooFewTransitions) {
  const RegressorLayout layout({1, 1, 1}, /*lag_count=*/2);
  EXPECT_EQ(FitLocalModelNetwork(*BuildTransitionIndex(layout, {RecordLaggedEpisode(10)})),
            nullptr);
}

}  // namespace
}  // namespace fpd::control::lazy_fixture
