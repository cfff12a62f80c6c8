// A session that is restarted at random times decides exactly as one that runs without
// interruption.
#include <gtest/gtest.h>

#include <cmath>
#include <optional>
#include <random>
#include <string>

#include "tests/unit/service/session/fixture.h"

namespace fpd::service {
namespace {

// Simulates the plant of MakeSpec. Faults come in bursts, so that some outlast the ride-through.
class RandomStepGenerator {
 public:
  explicit RandomStepGenerator(int seed) : random_(seed) {}

  // Returns true with probability 1 / n.
  bool SampleOneIn(int n) { return random_() % n == 0; }

  v1::Step GenerateStep(double action) {
    state_ = 0.9 * state_ + 0.5 * action + SampleUniform();
    if (SampleOneIn(4)) step_kind_ = static_cast<int>(random_() % 16);
    step_number_ += SampleOneIn(40) ? 3 : 1;
    v1::Step step = MakeStep("s", step_number_, state_);
    if (step_kind_ == 0) step.add_missing(0);
    if (step_kind_ == 1) step.set_state(0, 99);
    if (step_kind_ == 2) step.set_state(0, NAN);
    if (step_kind_ == 3) step.set_learn(false);
    if (step_kind_ == 4) step.set_mode(v1::MODE_MANUAL);
    if (step_kind_ == 4 || step_kind_ == 5) step.add_applied(4 * SampleUniform());
    if (SampleOneIn(30)) step.add_setpoint(5 * SampleUniform());
    step.set_new_episode(SampleOneIn(50));
    return step;
  }

 private:
  // On [-1, 1].
  double SampleUniform() { return static_cast<double>(random_() % 2001) / 1000 - 1; }

  std::mt19937 random_;
  int step_kind_ = 15;  // From 6 on, an ordinary step.
  int64_t step_number_ = -1;
  double state_ = 0;
};

class ResumeTest : public ::testing::TestWithParam<std::string> {};

TEST_P(ResumeTest, DecisionsAreBitIdenticalAndWithinLimits) {
  const std::string options = fmt::format("{{strategy: {}, seed: 5}}", GetParam());
  TestService reference;
  TestService restarted;
  for (TestService* service : {&reference, &restarted}) {
    RequireOk(service->OpenSession("s", MakeSpec(options)));
  }
  StepProcessor reference_stream = reference.OpenStream();
  std::optional<StepProcessor> restarted_stream = restarted.OpenStream();

  RandomStepGenerator generator(static_cast<int>(GetParam().size()));
  double action = 0;
  for (int i = 0; i < 600; ++i) {
    if (generator.SampleOneIn(60)) {
      restarted_stream.reset();
      restarted.RestartService();
      restarted_stream.emplace(restarted.OpenStream());
    }
    if (generator.SampleOneIn(100)) {
      for (TestService* service : {&reference, &restarted}) {
        ASSERT_TRUE(service->context().catalog.ApplySpec(MakeSpec(options, 2 + i), {}).ok());
      }
    }
    const v1::Step step = generator.GenerateStep(action);
    const v1::Decision expected = SendStep(reference_stream, step);
    const v1::Decision actual = SendStep(*restarted_stream, step);
    ASSERT_EQ(actual.ShortDebugString(), expected.ShortDebugString()) << step.ShortDebugString();

    const double previous_action = step.applied().empty() ? action : step.applied(0);
    action = expected.action(0);
    ASSERT_LE(std::abs(action), 3);
    ASSERT_LE(std::abs(action - previous_action), 2 + 1e-12) << step.ShortDebugString();
  }
}

INSTANTIATE_TEST_SUITE_P(Strategies, ResumeTest,
                         ::testing::Values("exact", "approximate", "adaptive"));

}  // namespace
}  // namespace fpd::service
