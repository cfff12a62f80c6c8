// Restoring a session from a checkpoint that lacks a key or a field.
#include <gmock/gmock.h>

#include <string>

#include "tests/unit/service/session/fixture.h"

namespace fpd::service {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Reads and replaces the stored checkpoint of session "s".
class CheckpointTest : public ::testing::Test {
 protected:
  storage::StoredSession ReadStoredSession() {
    ServiceContext& context = service_.context();
    RequireOk(context.store.Flush());
    return RequireOk(
        context.store.FindSession(RequireOk(context.catalog.FindEnvironment("e"))->id, "s"));
  }

  Checkpoint ReadCheckpoint() {
    Checkpoint checkpoint;
    EXPECT_TRUE(checkpoint.ParseFromString(ReadStoredSession().checkpoint));
    return checkpoint;
  }

  void WriteCheckpoint(const std::string& serialized) {
    const storage::StoredSession stored = ReadStoredSession();
    storage::Store& store = service_.context().store;
    RequireOk(store.SaveSession(store.generation(), stored.id, stored.session, serialized));
    RequireOk(store.Flush());
  }

  // Runs five steps, writes a checkpoint after them, and unloads the session.
  v1::Decision CreateStoredSession(const v1::Spec& spec, double measurement = 1) {
    RequireOk(service_.OpenSession("s", spec));
    v1::Decision decision;
    {
      StepProcessor stream = service_.OpenStream();
      for (int step = 0; step < 5; ++step) {
        decision = SendStep(stream, MakeStep("s", step, measurement + step));
      }
    }
    RequireOk(service_.OpenSession("s", spec));
    service_.RestartService();
    return decision;
  }

  // Returns the latest decision after its layout was removed from the checkpoint.
  v1::Decision ResumeWithoutLayout(const v1::Spec& spec) {
    Checkpoint checkpoint = ReadCheckpoint();
    EXPECT_EQ(checkpoint.next_step(), 5);
    checkpoint.mutable_latest_decision()->clear_rule_state_layout();
    WriteCheckpoint(checkpoint.SerializeAsString());
    return RequireOk(service_.OpenSession("s", spec)).latest();
  }

  TestService service_;
};

class MissingKeyTest : public CheckpointTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(MissingKeyTest, RefusesTheSessionAndOverwritesNothing) {
  const v1::Spec spec = MakeSpec(fmt::format("{{strategy: {}}}", GetParam()));
  CreateStoredSession(spec);
  const Checkpoint complete = ReadCheckpoint();
  ASSERT_FALSE(complete.archive().empty());

  for (const auto& [key, entry] : complete.archive()) {
    SCOPED_TRACE(key);
    Checkpoint incomplete = complete;
    incomplete.mutable_archive()->erase(key);
    const std::string serialized = incomplete.SerializeAsString();
    WriteCheckpoint(serialized);

    const absl::Status status = service_.OpenSession("s", spec).status();
    EXPECT_TRUE(absl::IsDataLoss(status)) << status;
    EXPECT_THAT(status.ToString(), AllOf(HasSubstr("session 's'"), HasSubstr("'" + key + "'")));
    StepProcessor stream = service_.OpenStream();
    const v1::Decision decision = SendStep(stream, MakeStep("s", 5, 0));
    EXPECT_EQ(decision.status(), v1::STATUS_REFUSED);
    EXPECT_THAT(decision.error(), HasSubstr("'" + key + "'"));
    EXPECT_TRUE(absl::IsDataLoss(service_.context().session_manager.CloseSession("e", "s", {})));

    const storage::StoredSession stored = ReadStoredSession();
    EXPECT_EQ(stored.checkpoint, serialized);
    EXPECT_EQ(stored.session.next_step(), 5);
  }

  WriteCheckpoint(complete.SerializeAsString());
  EXPECT_TRUE(RequireOk(service_.OpenSession("s", spec)).resumed());
}

INSTANTIATE_TEST_SUITE_P(Strategies, MissingKeyTest,
                         ::testing::Values("exact", "approximate", "adaptive", "replay", "lazy"));

TEST_F(CheckpointTest, RestoresAnAbsentRuleStateLayout) {
  const v1::Spec spec = MakeSpec("{strategy: adaptive, lags: 3}");
  const v1::Decision original = CreateStoredSession(spec);
  ASSERT_EQ(original.rule_state_layout().state_lag_count(), 3);
  EXPECT_EQ(ResumeWithoutLayout(spec).rule_state_layout().ShortDebugString(),
            original.rule_state_layout().ShortDebugString());
}

TEST_F(CheckpointTest, AddsNoLayoutToTheSafeAction) {
  const v1::Spec spec = MakeSpec("{strategy: adaptive, lags: 3}");
  ASSERT_EQ(CreateStoredSession(spec, /*measurement=*/99).status(), v1::STATUS_SAFE_ACTION);
  EXPECT_FALSE(ResumeWithoutLayout(spec).has_rule_state_layout());
}

}  // namespace
}  // namespace fpd::service
