#include <cmath>

#include "server/control/estimation/lag_state_estimator.h"
#include "server/control/estimation/model_state_estimator.h"
#include "tests/unit/control/loop/test_plants.h"

namespace fpd::control {
namespace {

TEST(StateEstimator, DiscretizesAContinuousModelAndAugmentsADelay) {
  const KnownModel continuous{.equations = MakeModel(MakeScalar(0), MakeScalar(1)),
                              .continuous_sample_time = 0.1};
  EXPECT_TRUE(IsNear(ControllerFixture(continuous, MakeIdeal(MakeIdentity(1), MakeIdentity(1)))
                         .controller.ComputeDesign()
                         .policy.rule.gain,
                     MakeScalar(0.9512492), 1e-7));

  ControllerFixture delayed({.equations = MakeModel(MakeScalar(1), MakeScalar(1)), .delay = 2},
                            MakeIdeal(MakeScalar(100), MakeIdentity(1)));
  const double first = delayed.RunStep(1);
  const double second = delayed.RunStep(1);
  delayed.RunStep(NAN);
  EXPECT_TRUE(IsNear(delayed.decision->policy.rule.gain, Matrix::Constant(1, 3, 0.990195), 1e-6));
  EXPECT_TRUE(IsNear(delayed.decision->rule_state, MakeVector({1, second, first})));
}

TEST(StateEstimator, MatchesAReferenceKalmanFilterWithMissingMeasurements) {
  const KnownModel known = MakeHiddenVelocityModel();
  const LinearModel& model = known.equations;
  ControllerFixture fixture(known, MakeIdeal(MakeScalar(10), MakeScalar(1)));
  NormalGenerator noise;
  Vector state = Vector::Zero(2);
  Vector estimate = state;
  Matrix P = MakeIdentity(2);
  for (int step = 0; step < 500; ++step) {
    const double output = step % 200 > 190 ? NAN : state[0] + 0.2 * noise();
    if (!std::isnan(output)) {
      const Vector gain = P.col(0) / (P(0, 0) + 0.04);
      estimate += gain * (output - estimate[0]);
      P -= Multiply(gain, P.row(0));
    }
    const Vector action = fixture.RunStep(MakeVector({output}));
    ASSERT_TRUE(step < 150 || IsNear(fixture.decision->rule_state, estimate, 1e-6)) << step;
    state = SampleNextState(model, state, action, noise);
    estimate = Multiply(model.A, estimate) + Multiply(model.B, action);
    P = ApplyCongruence(model.A, P) + model.noise;
  }
}

TEST(StateEstimator, FilterMatrixReproducesTheSteadyStateUpdate) {
  KnownModel known = MakeHiddenVelocityModel();
  known.delay = 1;
  known.equations.E = MakeVector({0, 1});
  known.equations.constant = MakeVector({0.1, 0});
  ControllerFixture fixture(known, MakeIdeal(MakeScalar(10), MakeScalar(1)));
  fixture.observation.disturbances = MakeScalar(0.3);
  for (int step = 0; step < 200; ++step) fixture.RunStep(1);
  Vector filter_input(7);
  filter_input << fixture.decision->rule_state, fixture.decision->action, 2, 0.3, 1;
  fixture.RunStep(2);
  EXPECT_TRUE(IsNear(fixture.decision->rule_state,
                     Multiply(fixture.controller.ComputeFilterMatrix(), filter_input)));
}

TEST(StateEstimator, RejectsAnUndetectableModel) {
  KnownModel known = MakeHiddenVelocityModel();
  known.equations.C = Matrix{{0, 1}};
  EXPECT_THAT(GetErrorMessage(CreateModelStateEstimator(known).status()),
              testing::HasSubstr("state 1"));
}

// Returns the stage vector z = (state, disturbances, action).
Vector MakeStage(const StateEstimator& estimator, const Vector& disturbances,
                 const Vector& action) {
  Vector stage(estimator.GetStateLayout().stage_size());
  stage << estimator.GetEstimate(), disturbances, action;
  return stage;
}

TEST(StateEstimator, LagEstimatorMatchesTheShiftRegisterOfItsLayout) {
  NormalGenerator noise;
  const Vector no_prediction;
  for (const SignalDimensions signals : {SignalDimensions{1, 1, 0}, {2, 3, 1}, {3, 1, 2}}) {
    const auto estimator = CreateLagStateEstimator(signals, 1);
    Vector outputs = noise(signals.output_count);
    Vector disturbances = noise(signals.disturbance_count);
    Vector action = noise(signals.action_count);
    estimator->ResetEstimate({outputs, outputs, disturbances, action, no_prediction});
    for (const int lag_count : {1, 2, 5, kMaxLagCount, 3}) {
      estimator->SetLagCount(lag_count);
      const StateLayout layout = estimator->GetStateLayout();
      ASSERT_EQ(layout.output_lag_count, lag_count);
      for (int step = 0; step <= kMaxLagCount; ++step) {  // The ring buffer wraps around.
        action = noise(signals.action_count);
        const Vector stage = MakeStage(*estimator, disturbances, action);
        outputs = noise(signals.output_count);
        disturbances = noise(signals.disturbance_count);
        estimator->UpdateEstimate({outputs, outputs, disturbances, action, no_prediction});

        Vector expected(layout.state_size());
        expected << outputs, stage(layout.GetShiftSources());
        ASSERT_TRUE(IsNear(estimator->GetEstimate(), expected, 0)) << lag_count << " " << step;
      }
    }
  }
}

}  // namespace
}  // namespace fpd::control
