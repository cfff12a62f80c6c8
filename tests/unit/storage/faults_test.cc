// Fault injection: runs every kind of write, with each disk operation failing in turn.
#include <gmock/gmock.h>

#include <future>
#include <limits>

#include "proto/support/status.h"
#include "storage/import.h"
#include "storage/sqlite/database.h"
#include "tests/support/storage/fixture.h"
#include "tests/unit/storage/faulty_disk.h"

namespace fpd::storage::testing {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();
constexpr int64_t kImportRowCount = 300;

// The writes that the store has acknowledged as durable.
struct Acknowledged {
  bool environment = false;
  bool session = false;
  int64_t step_count = 0;
  int64_t checkpoint_step = 0;
  bool import = false;
  bool exclusion = false;
  bool deletion = false;
};

absl::Status WaitUntilDurable(Store& store, uint64_t generation, SequenceNumber sequence) {
  const auto promise = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = promise->get_future();
  store.RequestCommit(generation, sequence, /*may_block=*/sequence % 2 == 0,
                      [promise](absl::Status status) { promise->set_value(std::move(status)); });
  return future.get();
}

absl::Status StepAndCheckpoint(Store& store, SourceId session, int64_t count,
                               Acknowledged& acknowledged) {
  const uint64_t generation = store.generation();
  const int64_t end = acknowledged.step_count + count;
  for (int64_t step = acknowledged.step_count; step < end; ++step) {
    FPD_RETURN_IF_ERROR(store.AppendStep(generation, session, MakeStepRecord(step)).status());
  }
  FPD_ASSIGN_OR_RETURN(
      const SequenceNumber sequence,
      store.SaveSession(generation, session, MakeSessionMessage("loop", end), std::to_string(end)));
  FPD_RETURN_IF_ERROR(WaitUntilDurable(store, generation, sequence));
  acknowledged.step_count = acknowledged.checkpoint_step = end;
  return absl::OkStatus();
}

absl::Status ImportTwoLogs(Store& store, EnvironmentId plant) {
  Import import(store, plant, /*dry_run=*/false);
  for (const int log : {1, 2}) {
    FPD_RETURN_IF_ERROR(import.StartLog("log" + std::to_string(log)));
    FPD_RETURN_IF_ERROR(import.AddRows(MakeImportRows(kImportRowCount, log)));
    FPD_RETURN_IF_ERROR(import.EndLog());
  }
  return import.Commit().status();
}

absl::Status RunUntilFailure(const TemporaryDirectory& directory, const FaultyDisk& disk,
                             Acknowledged& acknowledged) {
  FPD_ASSIGN_OR_RETURN(auto store, Store::Open({directory.path(), disk.name()}));
  FPD_ASSIGN_OR_RETURN(const EnvironmentId plant, AddPlant(*store));
  acknowledged.environment = true;
  FPD_ASSIGN_OR_RETURN(const SourceId session, AddSession(*store, plant, "loop"));
  FPD_RETURN_IF_ERROR(AddSession(*store, plant, "deleted").status());
  acknowledged.session = true;
  FPD_RETURN_IF_ERROR(StepAndCheckpoint(*store, session, 1, acknowledged));
  FPD_RETURN_IF_ERROR(ImportTwoLogs(*store, plant));
  acknowledged.import = true;
  FPD_RETURN_IF_ERROR(StepAndCheckpoint(*store, session, 20, acknowledged));
  FPD_RETURN_IF_ERROR(History(*store, plant).SetExcluded({{session, {3, 5}}}, true));
  acknowledged.exclusion = true;
  FPD_RETURN_IF_ERROR(store->DeleteSource(plant, "deleted"));
  acknowledged.deletion = true;
  store.reset();  // Closing the store compacts the journal.
  FPD_ASSIGN_OR_RETURN(store, Store::Open({directory.path(), disk.name()}));
  return StepAndCheckpoint(*store, session, 5, acknowledged);
}

void ExpectImportIsAtomic(const History& history, bool acknowledged) {
  const bool is_present = RequireOk(history.ListSources("log", 1)).size() == 1 &&
                          history.FindSource("log1")->has_value();
  ASSERT_GE(is_present, acknowledged);
  ASSERT_EQ(history.FindSource("log2")->has_value(), is_present);
  if (!is_present) return;
  EXPECT_EQ(
      RequireOk(history.ReadRows(RequireOk(history.FindSource("log2")), 0, 1000)).states.values,
      MakeImportRows(kImportRowCount, 2).states.values);
}

void ExpectAcknowledgedWritesPresent(const TemporaryDirectory& directory,
                                     const Acknowledged& acknowledged) {
  FaultyDisk healthy_disk;  // Injects no fault, and is faster because it skips fsync.
  const auto store = RequireOk(Store::Open({directory.path(), healthy_disk.name()}));
  const auto database =
      RequireOk(Database::Open(directory.database_path(), Database::Access::kRead, ""));
  ASSERT_EQ(database->QueryInteger("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
  const std::vector<StoredEnvironment> environments = RequireOk(store->ListEnvironments());
  ASSERT_GE(environments.size(), acknowledged.environment);
  if (!acknowledged.session) return;

  const History history(*store, environments[0].id);
  const StoredSession session = RequireOk(store->FindSession(environments[0].id, "loop"));
  const int64_t steps = CountIntactSteps(*store, session.id);
  EXPECT_GE(steps, acknowledged.step_count);
  EXPECT_EQ(session.session.next_step(), steps);
  EXPECT_THAT(std::stol(session.checkpoint),
              ::testing::AllOf(::testing::Ge(acknowledged.checkpoint_step), ::testing::Le(steps)));
  ExpectImportIsAtomic(history, acknowledged.import);
  EXPECT_GE(RequireOk(history.ListExclusions(session.id, {0, 9}, 9)).size(),
            acknowledged.exclusion);
  EXPECT_FALSE(acknowledged.deletion && history.FindSource("deleted")->has_value());
}

// If `survival_probability` is set, each run ends in a power loss, which each unsynced write
// survives with that probability.
void FailEachOperation(int64_t failure_count, std::optional<double> survival_probability) {
  for (int64_t operation_count = 0; !::testing::Test::HasFailure(); ++operation_count) {
    SCOPED_TRACE(operation_count);
    const TemporaryDirectory directory;
    FaultyDisk disk;
    disk.FailAfter(operation_count, failure_count);
    Acknowledged acknowledged;
    const absl::Status status = RunUntilFailure(directory, disk, acknowledged);
    EXPECT_TRUE(status.ok() || absl::IsUnavailable(status)) << status;
    std::mt19937 random(operation_count);
    if (survival_probability) disk.SimulatePowerLoss(*survival_probability, random);
    ExpectAcknowledgedWritesPresent(directory, acknowledged);
    if (!disk.has_failed()) {
      EXPECT_EQ(acknowledged.step_count, 26);
      ::testing::Test::RecordProperty("operations", static_cast<int>(operation_count));
      return;
    }
  }
}

TEST(Faults, OneFailedOperationLosesNothing) { FailEachOperation(1, std::nullopt); }

TEST(Faults, PowerLossThatDropsAllUnsyncedWritesLosesNothing) { FailEachOperation(kUnlimited, 0); }

TEST(Faults, PowerLossThatDropsSomeUnsyncedWritesLosesNothing) {
  FailEachOperation(kUnlimited, 0.5);
}

TEST(Faults, ReportsAFullDiskAndRecovers) {
  const TemporaryDirectory directory;
  FaultyDisk disk;
  const auto store = RequireOk(Store::Open({directory.path(), disk.name()}));
  const EnvironmentId plant = RequireOk(AddPlant(*store));
  const SourceId session = RequireOk(AddSession(*store, plant, "loop"));
  Acknowledged acknowledged;
  RequireOk(StepAndCheckpoint(*store, session, 10, acknowledged));
  const uint64_t generation = store->generation();

  disk.SetFull(true);
  const absl::Status error = StepAndCheckpoint(*store, session, 3000, acknowledged);
  EXPECT_TRUE(absl::IsUnavailable(error));
  EXPECT_THAT(GetErrorMessage(error), ::testing::HasSubstr("disk is full"));
  EXPECT_FALSE(store->health().ok());
  acknowledged.step_count = CountIntactSteps(*store, session);
  EXPECT_GE(acknowledged.step_count, 10);

  disk.SetFull(false);
  ASSERT_TRUE(WaitUntil([&] { return store->health().ok(); }));
  EXPECT_FALSE(store->AppendStep(generation, session, MakeStepRecord(5000)).ok())
      << "a write for an old generation would leave a gap";
  RequireOk(StepAndCheckpoint(*store, session, 3000, acknowledged));
  EXPECT_EQ(CountIntactSteps(*store, session), acknowledged.step_count);
}

}  // namespace
}  // namespace fpd::storage::testing
