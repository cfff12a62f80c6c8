#include "server/service/history/episode_feed.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "server/service/history/maintenance.h"
#include "tests/support/storage/fixture.h"

namespace fpd::service {
namespace {

using namespace storage::testing;  // NOLINT(google-build-using-namespace)

// The first and the last step of an episode.
using StepInterval = std::pair<double, double>;

class EpisodeFeedTest : public ::testing::Test {
 protected:
  EpisodeFeedTest() {
    environment_.id = RequireOk(AddPlant(*store_));
    environment_.signals = {.output_count = 2, .action_count = 1};
    session_id_ = RequireOk(AddSession(*store_, environment_.id, "loop"));
  }

  // The first output of MakeStepRecord is the step number.
  std::vector<StepInterval> ReadRecentIntervals(int64_t max_step_count) {
    std::vector<StepInterval> intervals;
    for (const control::Episode& episode :
         RequireOk(ReadRecentEpisodes(*store_, environment_, {}, max_step_count))) {
      intervals.emplace_back(episode.outputs(0, 0), episode.outputs(episode.actions.rows(), 0));
    }
    return intervals;
  }

  TemporaryDirectory directory_;
  std::unique_ptr<storage::Store> store_ = directory_.OpenStore();
  ValidatedEnvironment environment_;
  storage::SourceId session_id_ = 0;
};

// A `fault_kind` of 3 or more gives a valid record.
storage::StepRecord MakeRecordWithFault(int64_t step, uint64_t fault_kind) {
  storage::StepRecord record = MakeStepRecord(step);
  record.learn = fault_kind != 0;
  record.faulty = fault_kind == 1;
  if (fault_kind == 2) record.states[1] = std::nan("");
  return record;
}

// Appends the step at which each transition with `lag_count` lags ends.
void CollectTransitionSteps(const control::Episode& episode, int lag_count,
                            std::vector<double>& steps) {
  for (int row = lag_count; row < episode.outputs.rows(); ++row) {
    steps.push_back(episode.outputs(row, 0));
    ASSERT_EQ(episode.actions(row - 1, 0), std::cos(episode.outputs(row - 1, 0)));
  }
}

TEST_F(EpisodeFeedTest, VisitsEachValidLaggedTransitionExactlyOnce) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  // These maps are keyed by lag count.
  std::map<int, EpisodeFeed> feeds;
  std::map<int, std::vector<double>> expected_steps;
  std::map<int, std::vector<double>> visited_steps;
  for (const int lag_count : {1, 2, 5}) {
    feeds.emplace(lag_count, EpisodeFeed(*store_, environment_, {}, lag_count));
  }
  int64_t step = 0;
  int episode_length = 0;
  const auto append_step = [&] {
    const auto fault_kind = random() % 60;
    const storage::StepRecord record = MakeRecordWithFault(step, fault_kind);
    episode_length = fault_kind <= 2 ? 0 : 1 + (step % 100 == 0 ? 0 : episode_length);
    for (const auto& [lag_count, feed] : feeds) {
      if (episode_length > lag_count) expected_steps[lag_count].push_back(record.states[0]);
    }
    RequireOk(store_->AppendStep(store_->generation(), session_id_, record));
    ++step;
  };
  for (int batch = 0; batch < 120; ++batch) {
    for (auto count = batch == 60 ? 20'000 : random() % 6; count > 0; --count) append_step();
    RequireOk(store_->Flush());
    for (auto& [lag_count, feed] : feeds) {
      ASSERT_TRUE(RequireOk(feed.ReadNewSegments([&](const EpisodeFeed::Segment& segment) {
        CollectTransitionSteps(segment.episode, lag_count, visited_steps[lag_count]);
      })));
    }
  }
  EXPECT_TRUE(visited_steps == expected_steps);
}

TEST_F(EpisodeFeedTest, ReflectsExclusionsAndPruning) {
  using ::testing::ElementsAre;
  AppendSteps(*store_, session_id_, 0, 250);
  EXPECT_THAT(ReadRecentIntervals(70), ElementsAre(StepInterval(180, 199), StepInterval(200, 249)));
  EpisodeFeed feed(*store_, environment_, {"loop"}, 1);
  EXPECT_TRUE(RequireOk(feed.ReadNewSegments([](const auto&) {})));

  v1::ExcludeRequest exclude;
  exclude.mutable_selection()->add_sources("loop");
  exclude.mutable_selection()->set_from_time(1010);
  exclude.mutable_selection()->set_to_step(219);
  EXPECT_EQ(RequireOk(ExcludeSteps(*store_, environment_, exclude)).steps(), 210);
  EXPECT_FALSE(RequireOk(feed.ReadNewSegments([](const auto&) { ADD_FAILURE(); })));
  EXPECT_THAT(ReadRecentIntervals(999), ElementsAre(StepInterval(0, 9), StepInterval(220, 249)));

  RequireOk(
      store_->SaveSession(store_->generation(), session_id_, MakeSessionMessage("loop", 231), ""));
  RequireOk(store_->Flush());
  v1::PruneRequest prune;
  prune.set_before(1);
  EXPECT_EQ(RequireOk(PruneHistory(*store_, environment_, prune)).steps(), 0);
  prune.set_before(1e12);
  EXPECT_EQ(RequireOk(PruneHistory(*store_, environment_, prune)).steps(), 230);
  EXPECT_THAT(ReadRecentIntervals(999), ElementsAre(StepInterval(230, 249)));
  EXPECT_EQ(RequireOk(ListSources(*store_, environment_, {})).sources(0).episodes(), 1);
}

}  // namespace
}  // namespace fpd::service
