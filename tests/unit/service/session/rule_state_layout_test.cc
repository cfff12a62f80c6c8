// Decision.rule_state_layout describes the state that the decision's gain multiplies.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <string>

#include "tests/unit/service/session/fixture.h"

namespace fpd::service {
namespace {

// The counts of a RuleStateLayout, in the order of its fields.
using LayoutCounts = std::array<uint32_t, 4>;

LayoutCounts GetLayoutCounts(const v1::Decision& decision) {
  const v1::RuleStateLayout& layout = decision.rule_state_layout();
  return {layout.estimated_state_count(), layout.state_lag_count(), layout.action_lag_count(),
          layout.disturbance_lag_count()};
}

// Returns the first decision on a plant with one output, one action and one disturbance.
v1::Decision ComputeFirstDecision(const std::string& model_yaml, const std::string& session_yaml) {
  const TestService service;
  RequireOk(service.OpenSession("s", ParseSpec(fmt::format(R"(
      environment: {{name: e, states: [x], actions: [u], disturbances: [d], model: {}}}
      ideal: {{state: {{precision: [1]}}, action: {{precision: [1]}}}}
      session: {})",
                                                           model_yaml, session_yaml))));
  StepProcessor stream = service.OpenStream();
  v1::Step step = MakeStep("s", 0, 1);
  step.add_disturbances(0);
  const v1::Decision decision = SendStep(stream, step);
  EXPECT_EQ(decision.error(), "");
  return decision;
}

TEST(RuleStateLayoutTest, IsAbsentForOneSampleOfTheOutputs) {
  for (const char* session : {"{}", "{strategy: adaptive, lags: 1}"}) {
    EXPECT_FALSE(ComputeFirstDecision("{A: [[0.9]], B: [[0.5]]}", session).has_rule_state_layout());
  }
}

TEST(RuleStateLayoutTest, CountsDelayedActions) {
  const v1::Decision decision = ComputeFirstDecision("{A: [[0.9]], B: [[0.5]], delay: 2}", "{}");
  EXPECT_EQ(GetLayoutCounts(decision), (LayoutCounts{0, 1, 2, 0}));
  EXPECT_EQ(decision.rule_state_size(), 3);
}

TEST(RuleStateLayoutTest, CountsKalmanFilterStates) {
  const v1::Decision decision = ComputeFirstDecision(
      "{A: [[0.9, 0.1], [0, 0.8]], B: [[0], [0.5]], C: [[1, 0]], noise: {std: [1, 1]}, "
      "measurement_noise: {std: [1]}, delay: 1}",
      "{}");
  EXPECT_EQ(GetLayoutCounts(decision), (LayoutCounts{2, 0, 1, 0}));
  EXPECT_EQ(decision.rule_state_size(), 3);
}

TEST(RuleStateLayoutTest, CountsLags) {
  for (const char* strategy : {"adaptive", "replay", "lazy"}) {
    const v1::Decision decision = ComputeFirstDecision(
        "{A: [[0.9]], B: [[0.5]]}", fmt::format("{{strategy: {}, lags: 3}}", strategy));
    EXPECT_EQ(GetLayoutCounts(decision), (LayoutCounts{0, 3, 2, 2})) << strategy;
    EXPECT_EQ(decision.rule_state_size(), 7) << strategy;
  }
}

TEST(RuleStateLayoutTest, IsAbsentForAConstantRule) {
  const TestService service;
  RequireOk(service.OpenSession("s", MakeSpec("{strategy: adaptive, lags: 2}")));
  StepProcessor stream = service.OpenStream();
  EXPECT_TRUE(SendStep(stream, MakeStep("s", 0, 1)).has_rule_state_layout());

  const v1::Decision refused = SendStep(stream, MakeStep("s", 1, NAN));
  EXPECT_EQ(refused.status(), v1::STATUS_REFUSED);
  EXPECT_FALSE(refused.has_rule_state_layout());

  // The measurement is out of range for longer than the ride-through of two steps.
  for (int step = 1; step <= 2; ++step) {
    EXPECT_TRUE(SendStep(stream, MakeStep("s", step, 99)).has_rule_state_layout());
  }
  const v1::Decision safe = SendStep(stream, MakeStep("s", 3, 99));
  EXPECT_EQ(safe.status(), v1::STATUS_SAFE_ACTION);
  EXPECT_FALSE(safe.has_rule_state_layout());
  EXPECT_TRUE(SendStep(stream, MakeStep("s", 4, 2)).has_rule_state_layout());
}

}  // namespace
}  // namespace fpd::service
