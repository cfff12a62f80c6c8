#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <bit>
#include <map>
#include <random>

#include "proto/support/status.h"
#include "storage/format/chunk.h"
#include "storage/import.h"
#include "storage/sqlite/database.h"
#include "storage/sqlite/schema.h"
#include "tests/support/storage/fixture.h"

namespace fpd::storage::testing {
namespace {

using ::testing::HasSubstr;

std::string GetOpenError(const TemporaryDirectory& directory) {
  return GetErrorMessage(Store::Open({.directory = directory.path()}).status());
}

void RunSql(const TemporaryDirectory& directory, const std::string& sql) {
  const auto database =
      RequireOk(Database::Open(directory.database_path(), Database::Access::kWrite, ""));
  database->ExecuteScript(sql);
  RequireOk(database->TakeStatus());
}

TEST(OpenStore, RejectsLockedDirectoryNewerSchemaAndForeignDatabase) {
  const TemporaryDirectory directory;
  auto first = directory.OpenStore();
  EXPECT_THAT(GetOpenError(directory), HasSubstr("in use by another fpd-server"));
  first.reset();
  RunSql(directory, "PRAGMA user_version = 99");
  EXPECT_THAT(GetOpenError(directory), HasSubstr("newer schema (version 99)"));
  RunSql(directory, "PRAGMA application_id = 7");
  EXPECT_THAT(GetOpenError(directory), HasSubstr("is not an fpd database"));
}

TEST(OpenStore, MigratesAtomically) {
  const TemporaryDirectory directory;
  RequireOk(AddPlant(*directory.OpenStore()));
  const auto database =
      RequireOk(Database::Open(directory.database_path(), Database::Access::kWrite, ""));
  std::vector<const char*> scripts(GetMigrations().begin(), GetMigrations().end());
  scripts.insert(scripts.end(), {"CREATE TABLE notes (text)", "invalid SQL"});
  EXPECT_FALSE(MigrateSchema(*database, "test database", scripts).ok());
  EXPECT_EQ(database->QueryInteger("PRAGMA user_version"), GetMigrations().size());
  scripts.pop_back();
  RequireOk(MigrateSchema(*database, "test database", scripts));
  EXPECT_EQ(database->QueryInteger("SELECT count(*) FROM environments LEFT JOIN notes"), 1);
}

TEST(Store, ReportsCorruptionAndAcceptsNewSteps) {
  const TemporaryDirectory directory;
  auto store = directory.OpenStore();
  const SourceId session = RequireOk(AddSession(*store, RequireOk(AddPlant(*store)), "loop"));
  AppendSteps(*store, session, 0, 50);
  store.reset();
  RunSql(directory,
         "UPDATE chunks SET data = CAST(substr(data, 1, 90) || 'x' || substr(data, 92) AS BLOB)");
  RunSql(directory, "UPDATE sessions SET checkpoint = CAST('1' || substr(checkpoint, 2) AS BLOB)");
  store = directory.OpenStore();
  EXPECT_THAT(GetErrorMessage(store->ReadSteps(session, 0, 9).status()),
              HasSubstr("is corrupt: a chunk"));
  EXPECT_THAT(GetErrorMessage(store->FindSession(1, "loop").status()),
              HasSubstr("checkpoint of 'loop'"));
  for (const int first : {50, 2050, 4050}) AppendSteps(*store, session, first, first + 2000);
  EXPECT_TRUE(store->health().ok());
  EXPECT_EQ(RequireOk(store->ReadSteps(session, 50, 9999)).size(), 6000);
}

TEST(Store, FirstRevisionDoesNotReplaceAnEnvironment) {
  const TemporaryDirectory directory;
  const auto store = directory.OpenStore();
  v1::Environment environment;
  environment.set_name("plant");
  environment.set_revision(1);
  RequireOk(store->PutEnvironment(environment, nullptr));
  EXPECT_TRUE(absl::IsAborted(store->PutEnvironment(environment, nullptr).status()));
}

TEST(Chunk, RoundTripsEveryBitPattern) {
  for (int seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    Block rows = MakeImportRows(static_cast<int64_t>(1 + random() % 70));
    const uint64_t shift = random() % 64;
    uint64_t bits = random();
    for (double& value : rows.states.values) {
      const uint64_t change = random() >> shift;
      if (random() % 3 != 0) bits += random() % 2 == 0 ? change : 0 - change;
      value = std::bit_cast<double>(bits);
    }
    // Fixed-point decimals, as in a log. For half of the seeds, one value is not fixed point.
    for (double& value : rows.actions.values) {
      const double integer = static_cast<double>(random() >> (shift | 8)) - 500;
      value = integer / std::pow(10.0, seed % 15 + random() % 3);
    }
    if (seed % 4 < 2) rows.actions.values.back() = seed % 2 == 0 ? -0.0 : std::nan("");
    const Block decoded = DecodeChunk(EncodeChunk(rows).data).value();
    ASSERT_EQ(decoded.steps, rows.steps) << seed;
    for (const auto table : {&Block::states, &Block::actions}) {
      const std::span expected((rows.*table).values);
      ASSERT_TRUE(std::ranges::equal(std::as_bytes(std::span((decoded.*table).values)),
                                     std::as_bytes(expected)))
          << seed;
    }
  }
}

TEST(Chunk, CompressesDecimalsAsFixedPoint) {
  Block rows = MakeImportRows(1000);
  for (std::vector<double>* values : {&rows.states.values, &rows.actions.values}) {
    for (double& value : *values) value = std::round(100 * (20 + std::sin(value))) / 100;
  }
  EXPECT_LT(EncodeChunk(rows).data.size(), 2 * 4 * rows.size());
}

StepRecord MakeRandomStep(int64_t step, std::mt19937& random) {
  const auto draw_bernoulli = [&] { return random() % 5 == 0; };
  StepRecord record = MakeStepRecord(step);
  if (draw_bernoulli()) record.applied = {static_cast<double>(random())};
  if (draw_bernoulli()) record.preview.assign(2 * (random() % 200), 0.5);
  if (draw_bernoulli()) record.setpoint.clear();
  if (draw_bernoulli()) record.ideal = "aggressive";
  record.status = static_cast<v1::Status>(random() % 14);
  for (bool* flag : {&record.manual, &record.setpoint_override, &record.learn, &record.faulty}) {
    *flag = draw_bernoulli();
  }
  return record;
}

TEST(Store, RoundTripsStepsAcrossCompactionAndRestarts) {
  const TemporaryDirectory directory;
  auto store = directory.OpenStore();
  const EnvironmentId plant = RequireOk(AddPlant(*store));
  std::map<SourceId, std::vector<StepRecord>> expected_steps;
  for (const char* name : {"a", "b", "c"})
    expected_steps[RequireOk(AddSession(*store, plant, name))];
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  int64_t total_count = 0;
  for (int round = 0; round < 60; ++round) {
    auto& [session, steps] =
        *std::next(expected_steps.begin(), static_cast<int>(random() % expected_steps.size()));
    for (auto count = 1 + random() % (round % 4 == 0 ? 600 : 5); count > 0;
         --count, ++total_count) {
      const int64_t next = steps.empty() ? 0 : steps.back().step + (random() % 50 == 0 ? 7 : 1);
      RequireOk(store->AppendStep(store->generation(), session,
                                  steps.emplace_back(MakeRandomStep(next, random))));
    }
    RequireOk(store->Flush());
    if (random() % 8 == 0) {
      store.reset();
      store = directory.OpenStore();
    }
    const size_t first = random() % steps.size();
    const std::vector<StepRecord> actual =
        RequireOk(store->ReadSteps(session, steps[first].step, 400));
    ASSERT_EQ(actual.size(), std::min<size_t>(400, steps.size() - first));
    for (size_t i = 0; i < actual.size(); ++i) {
      ASSERT_TRUE(TieFields(actual[i]) == TieFields(steps[first + i]));
    }
    ASSERT_EQ(RequireOk(store->CountSteps(plant)), total_count);
    ASSERT_TRUE(
        RequireOk(History(*store, plant).ReadRows({.id = session}, 0, 400)).previews.empty());
  }
}

TEST(Store, ReadersMissNoStepDuringCompaction) {
  const TemporaryDirectory directory;
  const auto store = directory.OpenStore();
  const SourceId session = RequireOk(AddSession(*store, RequireOk(AddPlant(*store)), "loop"));
  std::atomic<int64_t> durable_count = 0;
  const std::jthread writer([&] {
    for (; durable_count < 4000; durable_count += 100)
      AppendSteps(*store, session, durable_count, durable_count + 100);
  });
  for (int64_t min_step_count = 0; min_step_count < 4000;) {
    min_step_count = durable_count;
    ASSERT_GE(CountIntactSteps(*store, session), min_step_count);
  }
}

TEST(Exclusions, MatchAReferenceBitmap) {
  const TemporaryDirectory directory;
  const auto store = directory.OpenStore();
  const EnvironmentId plant = RequireOk(AddPlant(*store));
  const SourceId session = RequireOk(AddSession(*store, plant, "loop"));
  const History history(*store, plant);
  std::mt19937 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::array<bool, 80> expected{};
  for (int round = 0; round < 150; ++round) {
    const auto first = static_cast<int64_t>(random() % 70);
    const auto last = first + static_cast<int64_t>(random() % 10);
    const bool excluded = random() % 2 == 0;
    std::fill(&expected[first], &expected[last] + 1, excluded);
    RequireOk(history.SetExcluded({{session, {first, last}}}, excluded));
    std::array<bool, 80> stored{};
    int64_t previous = -2;
    for (const StepRange& range : RequireOk(history.ListExclusions(session, {0, 99}, 99))) {
      ASSERT_GT(range.first, std::exchange(previous, range.last) + 1);
      std::fill(&stored[range.first], &stored[range.last] + 1, true);
    }
    ASSERT_EQ(stored, expected);
  }
}

TEST(Import, IsHiddenUntilCommitAndFreesItsPagesWithoutOne) {
  const TemporaryDirectory directory;
  const auto store = directory.OpenStore();
  const EnvironmentId plant = RequireOk(AddPlant(*store));
  const auto database =
      RequireOk(Database::Open(directory.database_path(), Database::Access::kRead, ""));
  {
    Import import(*store, plant, /*dry_run=*/false);
    RequireOk(import.StartLog("log"));
    RequireOk(import.AddRows(MakeImportRows(30'000)));
    RequireOk(import.EndLog());
    EXPECT_GT(database->QueryInteger("PRAGMA page_count"), 100);
    EXPECT_FALSE(RequireOk(store->HasSources(plant)));
    EXPECT_EQ(RequireOk(store->CountSteps(plant)), 0);
  }
  EXPECT_TRUE(WaitUntil([&] { return database->QueryInteger("PRAGMA page_count") < 30; }));
}

TEST(Import, ConcurrentDuplicatesAreStoredOnce) {
  const TemporaryDirectory directory;
  const auto store = directory.OpenStore();
  const EnvironmentId plant = RequireOk(AddPlant(*store));
  Import first(*store, plant, /*dry_run=*/false);
  Import second(*store, plant, /*dry_run=*/false);
  for (Import* import : {&first, &second}) {
    RequireOk(import->StartLog("log"));
    RequireOk(import->AddRows(MakeImportRows(100)));
    RequireOk(import->EndLog());
  }
  EXPECT_FALSE(RequireOk(second.Commit())[0].duplicate);
  EXPECT_TRUE(RequireOk(first.Commit())[0].duplicate);
  EXPECT_EQ(RequireOk(store->CountSteps(plant)), 100);
}

}  // namespace
}  // namespace fpd::storage::testing
