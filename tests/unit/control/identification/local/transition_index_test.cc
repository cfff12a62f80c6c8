#include "server/control/identification/local/transition_index.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "server/control/problem/action_limits.h"
#include "tests/support/control/nonlinear_plants.h"

namespace fpd::control::lazy_fixture {
namespace {

std::vector<Neighbor> FindNeighborsOfState(const TransitionIndex& index, const Vector& state,
                                           size_t neighbor_count) {
  const Vector empty;
  NeighborSet nearest{.max_count = neighbor_count};
  index.FindNeighbors({0, state, empty, empty, empty, {}, empty, CreateUnboundedLimits(1)},
                      nearest);
  return nearest.neighbors;
}

Episode SliceEpisode(const Episode& episode, Index first_sample, Index sample_count) {
  return {episode.outputs.middleRows(first_sample, sample_count), RowMatrix(sample_count, 0),
          episode.actions.middleRows(first_sample, sample_count - 1)};
}

TEST(TransitionIndexTest, StoresEachTransitionOfFragmentedEpisodeOnce) {
  RandomEngine random(2);
  const Plant plant = CreateVanDerPol();
  const Episode episode = RecordRandomHistory(plant, 600, random, 600).front();
  const RegressorLayout layout(plant.config.signals, /*lag_count=*/2, /*successor_count=*/3);
  TransitionIndex index(layout);
  for (Index first = 0; first + layout.overlap_count() <= 600; first += 7) {
    const Index sample_count = std::min<Index>(7 + layout.overlap_count(), 601 - first);
    TransitionBuffer buffer(layout, index.size());
    buffer.AppendEpisode(SliceEpisode(episode, first, sample_count), /*source_id=*/5);
    index = index.AddTransitions(buffer);
  }
  ASSERT_EQ(index.size(), 601 - layout.overlap_count());

  for (Index t = 1; t + 3 <= 600; ++t) {
    Vector state(5);
    state << episode.outputs.row(t).transpose(), episode.outputs.row(t - 1).transpose(),
        episode.actions(t - 1, 0);
    const std::vector<Neighbor> neighbors = FindNeighborsOfState(index, state, 2);
    ASSERT_EQ(neighbors[0].squared_distance, 0) << t;
    ASSERT_GT(neighbors[1].squared_distance, 0) << t;
    const double* row = index.GetRow(neighbors[0].id);
    EXPECT_EQ(row[2], episode.actions(t, 0));
    EXPECT_EQ(row[3 * 3], episode.outputs(t + 3, 0));
  }
}

TEST(TransitionIndexTest, DefersLargeMergeWithoutLosingTransitions) {
  RandomEngine random(3);
  const Plant plant = CreateValve();
  const RegressorLayout layout(plant.config.signals, /*lag_count=*/1);
  TransitionIndex index(layout);
  std::vector<Episode> episodes;
  for (const int step_count : {56'000, 16'000}) {
    TransitionBuffer buffer(layout, index.size());
    episodes.push_back(RecordRandomHistory(plant, step_count, random, step_count).front());
    buffer.AppendEpisode(episodes.back());
    index = index.AddTransitions(buffer);
  }
  ASSERT_TRUE(index.HasDeferredMerge());
  const TransitionIndex compacted = index.CompactSegments();
  EXPECT_FALSE(compacted.HasDeferredMerge());
  EXPECT_EQ(compacted.size(), 72'000);
  for (const Episode& episode : episodes) {
    const Neighbor nearest = FindNeighborsOfState(compacted, episode.outputs.row(777), 1).front();
    EXPECT_EQ(compacted.GetRow(nearest.id)[2], episode.actions(777, 0));
  }
}

}  // namespace
}  // namespace fpd::control::lazy_fixture
