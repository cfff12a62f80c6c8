#include "server/control/loop/control_loop.h"

#include <cmath>
#include <memory>
#include <span>

#include "tests/support/control/linear_fixture.h"

namespace fpd::control {
namespace {

// x' = 0.5 x + a with one step of delay, and the setpoint 100, which needs a = 50.
class ControlLoopTest : public testing::Test {
 protected:
  static ControlLoop CreateLoop() {
    const KnownModel known{.equations = MakeModel(MakeScalar(0.5), MakeScalar(1)), .delay = 1};
    StrategyConfig config = MakeStrategyConfig(
        known, MakeIdeal(MakeScalar(1), MakeScalar(1), MakeScalar(100)), {.sample = false});
    config.limits = {MakeScalar(0), MakeScalar(100), MakeScalar(INFINITY)};
    return {std::make_unique<Controller>(config, CreateModelStateEstimator(known).value(),
                                         CreateExactStrategy(config).value()),
            std::make_shared<ControlLoopConfig>(
                ControlLoopConfig{.signals = config.signals,
                                  .limits = config.limits,
                                  .sensors = {{"level"}, MakeScalar(0), MakeScalar(200)},
                                  .safe_action = MakeScalar(7),
                                  .ride_through = 2})};
  }

  LoopResult RunStep(double output, double applied_action, bool is_manual = false) {
    const bool continues_episode = step_ > 0;
    return loop_.RunStep({.step = step_++,
                          .outputs = std::span(&output, 1),
                          .applied_action = std::span(&applied_action, 1),
                          .continues_episode = continues_episode,
                          .is_manual = is_manual});
  }

  ControlLoop loop_ = CreateLoop();
  int step_ = 0;
};

TEST_F(ControlLoopTest, ResultDescribesTheStateOfTheRule) {
  const LoopResult result = RunStep(100, 50);
  EXPECT_EQ(result.status, DecisionStatus::kOk);
  EXPECT_FALSE(result.is_faulty);
  EXPECT_TRUE(IsNear(result.rule_state, MakeVector({100, 50})));
  EXPECT_EQ(result.rule_state_layout.GetActionIndex(1), 1);
  EXPECT_EQ(result.rule_state_layout.state_size(), result.rule.gain.cols());
}

TEST_F(ControlLoopTest, AppliesTheSafeActionAfterTheRideThrough) {
  RunStep(100, 50);
  EXPECT_EQ(RunStep(NAN, 50).status_message, "'level' is missing");
  EXPECT_EQ(RunStep(NAN, 50).status, DecisionStatus::kSensorFault);

  const LoopResult result = RunStep(900, 50);
  EXPECT_EQ(result.status, DecisionStatus::kSafeAction);
  EXPECT_EQ(result.status_message, "'level' reads 900, outside its range [0, 200]");
  EXPECT_TRUE(result.is_faulty);
  EXPECT_EQ(result.action[0], 7);
  EXPECT_EQ(result.rule.offset[0], 7);
  EXPECT_TRUE(IsNear(result.rule.gain, MakeScalar(0), 0));
  EXPECT_EQ(result.rule_state.size(), 0);
  EXPECT_EQ(result.rule_state_layout.state_size(), 1);
}

TEST_F(ControlLoopTest, LeavesManualModeByBumplessTransfer) {
  const LoopResult manual = RunStep(20, 10, /*is_manual=*/true);
  EXPECT_EQ(manual.status, DecisionStatus::kManual);
  EXPECT_EQ(manual.action[0], 10);
  EXPECT_GT(manual.mean[0], 50);

  const LoopResult automatic = RunStep(20, 10);
  EXPECT_EQ(automatic.status, DecisionStatus::kBumplessTransfer);
  EXPECT_NEAR(automatic.action[0], 14, 1e-9);
  EXPECT_NEAR(RunStep(20, 14).action[0], 20, 1e-9);
}

TEST_F(ControlLoopTest, RefusedStepsHoldTheActionAndThenApplyTheSafeAction) {
  RunStep(100, 50);
  for (const double expected : {50, 50, 7}) {
    const RefusalResult refusal = loop_.RefuseStep({});
    EXPECT_NEAR(refusal.result.action[0], expected, 1e-9);
    EXPECT_TRUE(refusal.has_state_changed);
  }
  EXPECT_FALSE(loop_.RefuseStep({}).has_state_changed);
}

}  // namespace
}  // namespace fpd::control
