// A nearest-neighbor index of all transitions of a history.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "server/control/identification/local/regressor_layout.h"
#include "server/control/identification/local/transition_buffer.h"
#include "server/control/identification/local/transition_table.h"
#include "server/control/math/kd_tree.h"
#include "server/control/math/standardizer.h"
#include "server/control/problem/decision_context.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

// A persistent data structure: an update returns a new index that shares most of its storage with
// the old one. As in a log-structured merge tree, the transitions are in a few segments of
// geometrically decreasing size, each with its own k-d tree, so a transition is reindexed O(log n)
// times as the history grows.
class TransitionIndex {
 public:
  explicit TransitionIndex(const RegressorLayout& layout) : layout_(layout) {}

  // Takes time proportional to the size of `buffer`, or a small bounded time. Larger merges are
  // deferred to CompactSegments.
  [[nodiscard]] TransitionIndex AddTransitions(const TransitionBuffer& buffer) const;
  bool HasDeferredMerge() const;
  [[nodiscard]] TransitionIndex CompactSegments() const;
  // Returns an empty index of the next generation.
  [[nodiscard]] TransitionIndex CreateNextGeneration() const;

  const RegressorLayout& layout() const { return layout_; }
  int64_t size() const { return size_; }
  // Within one generation, transitions are only added.
  int64_t generation() const { return generation_; }
  // Whether an episode ended in divergence. SampleTransitions omits those transitions.
  bool HasDivergentEpisode() const;

  // Finds the transitions nearest to the state and disturbances of `context`. Distances are in
  // standard deviations of the history, after outlier removal and density equalization.
  void FindNeighbors(const DecisionContext& context, NeighborSet& nearest) const;
  // Whether the root mean square distance per coordinate is at most one standard deviation.
  bool IsSimilar(const Neighbor& neighbor) const {
    return neighbor.squared_distance <= static_cast<float>(layout_.augmented_state_size());
  }
  // These take a Neighbor::id. The row is that of a TransitionBuffer; its successors follow it.
  const double* GetRow(uint32_t id) const;
  Vector GetStage(uint32_t id) const;

  // Returns a bounded, space-filling sample of the history, and its last `recent_count`
  // transitions.
  TransitionTable SampleTransitions(int64_t recent_count = 0) const;

 private:
  struct Segment;
  struct RowLocation {
    const TransitionBuffer& buffer;
    uint32_t row;
  };

  RowLocation LocateRow(uint32_t id) const;
  size_t FindFirstSegmentToMerge(int64_t added_count, int64_t max_merged_count) const;
  TransitionIndex MergeSegments(size_t first_segment, const TransitionBuffer* added) const;

  RegressorLayout layout_;
  int64_t size_ = 0;
  int64_t generation_ = 0;
  Standardizer standardizer_;  // Of (state, disturbances); common to all segments.
  std::vector<std::shared_ptr<const Segment>> segments_;
};

// Overwrites `diagnostics` with the count and distances of the neighbors and the size of `index`.
void WriteSearchDiagnostics(const TransitionIndex& index, const NeighborSet& nearest,
                            Diagnostics& diagnostics);

}  // namespace fpd::control
