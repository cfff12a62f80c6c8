#include "storage/backup.h"

#include <gmock/gmock.h>

#include <atomic>
#include <fstream>

#include "proto/support/status.h"
#include "tests/support/storage/fixture.h"
#include "tests/unit/storage/faulty_disk.h"

namespace fpd::storage::testing {
namespace {

std::string CreateBackup(Store& store, const std::string& environment = "") {
  std::string bytes;
  RequireOk(SendBackup(store, environment, [&](std::string_view part) {
    bytes += part;
    return absl::OkStatus();
  }));
  return bytes;
}

absl::Status RestoreBytes(Store& store, std::string bytes) {
  return RestoreBackup(store, {.receive = [&] { return std::exchange(bytes, {}); }}).status();
}

// Returns the step count of the session "loop", or -1 if the environment does not exist.
int64_t CountSessionSteps(Store& store, const std::string& environment) {
  for (const StoredEnvironment& stored : RequireOk(store.ListEnvironments())) {
    if (stored.environment.name() != environment) continue;
    const int64_t step_count =
        CountIntactSteps(store, RequireOk(store.FindSession(stored.id, "loop")).id);
    EXPECT_EQ(RequireOk(store.CountSteps(stored.id)), step_count);
    return step_count;
  }
  return -1;
}

class BackupTest : public ::testing::Test {
 protected:
  SourceId AddPlantWithSteps(const std::string& environment, int64_t step_count) {
    const SourceId id =
        RequireOk(AddSession(*store_, RequireOk(AddPlant(*store_, environment)), "loop"));
    AppendSteps(*store_, id, 0, step_count);
    return id;
  }

  TemporaryDirectory directory_;
  std::unique_ptr<Store> store_ = directory_.OpenStore();
};

TEST_F(BackupTest, ContainsAllDurableStepsDuringConcurrentWrites) {
  const SourceId session = AddPlantWithSteps("plant", 1);
  std::atomic<int64_t> durable_count = 1;
  const std::jthread writer([&] {
    for (; durable_count < 3000; durable_count += 50)
      AppendSteps(*store_, session, durable_count, durable_count + 50);
  });
  for (int64_t min_step_count = 0; min_step_count < 3000;) {
    min_step_count = durable_count;
    const TemporaryDirectory other_directory;
    const auto restored = other_directory.OpenStore();
    RequireOk(RestoreBytes(*restored, CreateBackup(*store_)));
    ASSERT_GE(CountSessionSteps(*restored, "plant"), min_step_count);
  }
}

TEST_F(BackupTest, OfOneEnvironmentOmitsOthersAndOpensAsAStore) {
  AddPlantWithSteps("confidential", 10);
  AddPlantWithSteps("plant", 20);
  const std::string bytes = CreateBackup(*store_, "plant");
  EXPECT_EQ(bytes.find("confidential"), std::string::npos);
  const TemporaryDirectory other_directory;
  std::ofstream(other_directory.database_path(), std::ios::binary) << bytes;
  EXPECT_EQ(CountSessionSteps(*other_directory.OpenStore(), "plant"), 20);
}

TEST_F(BackupTest, RestoreRejectsTruncatedOrCorruptFiles) {
  AddPlantWithSteps("plant", 2000);
  const std::string bytes = CreateBackup(*store_);
  std::string corrupted = bytes;
  corrupted[bytes.size() - 5000] ^= 1;
  const TemporaryDirectory other_directory;
  const auto target = other_directory.OpenStore();
  for (const std::string& invalid :
       {bytes.substr(0, bytes.size() - 4096), bytes.substr(0, bytes.size() - 9), corrupted,
        std::string(5000, 'x'), std::string("x")}) {
    EXPECT_THAT(GetErrorMessage(RestoreBytes(*target, invalid)),
                ::testing::StartsWith("the backup is"))
        << invalid.size();
    EXPECT_TRUE(RequireOk(target->ListEnvironments()).empty());
  }
}

TEST_F(BackupTest, RestoreIsAtomicWhicheverOperationFails) {
  AddPlantWithSteps("one", 30);
  AddPlantWithSteps("two", 40);
  const std::string bytes = CreateBackup(*store_);
  for (int operation_count = 0;; ++operation_count) {
    const TemporaryDirectory other_directory;
    FaultyDisk disk;
    auto target = RequireOk(Store::Open({other_directory.path(), disk.name()}));
    disk.FailAfter(operation_count, 1);
    const bool acknowledged = RestoreBytes(*target, bytes).ok();
    target.reset();
    disk.FailAfter(0, 0);
    target = RequireOk(Store::Open({other_directory.path(), disk.name()}));
    const bool is_present = acknowledged || CountSessionSteps(*target, "one") >= 0;
    ASSERT_EQ(CountSessionSteps(*target, "one"), is_present ? 30 : -1) << operation_count;
    ASSERT_EQ(CountSessionSteps(*target, "two"), is_present ? 40 : -1) << operation_count;
    if (!disk.has_failed()) break;
  }
}

}  // namespace
}  // namespace fpd::storage::testing
