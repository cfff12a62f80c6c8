// Episodes stored sample by sample, so that memory use is independent of the lag count.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "server/control/identification/local/regressor_layout.h"
#include "server/control/identification/local/transition_table.h"
#include "server/control/math/kd_tree.h"
#include "server/control/math/standardizer.h"
#include "server/control/math/types.h"
#include "server/control/model/transition.h"

namespace fpd::control {

// A row holds one sample: the outputs, the disturbances, and the action applied after them. The
// rows of an episode are contiguous. A transition is identified by the row of its present sample.
class TransitionBuffer {
 public:
  // The transitions are numbered from `first_sequence_number`.
  explicit TransitionBuffer(const RegressorLayout& layout, uint32_t first_sequence_number = 0);

  // Concatenates `buffers`, and joins the consecutive fragments of each episode.
  static TransitionBuffer MergeBuffers(std::span<const TransitionBuffer* const> buffers);

  // A fragment that continues the previous one with the same `source_id` must repeat its last
  // layout().overlap_count() samples.
  void AppendEpisode(const Episode& episode, int64_t source_id = 0);

  const RegressorLayout& layout() const { return layout_; }
  int64_t transition_count() const { return transition_count_; }
  uint32_t row_count() const { return sequence_numbers_.size(); }
  const double* GetRow(uint32_t row) const { return &values_[row * row_size_]; }
  uint32_t GetSequenceNumber(uint32_t row) const { return sequence_numbers_[row]; }

  // Returns the rows that have enough predecessors and successors to be transitions, oldest first.
  IndexList ListTransitionRows() const;
  // Writes the layout().stage_size() entries of the stage vector at `row`.
  void CopyStage(uint32_t row, double* stage) const;
  // Returns the leading coordinates, as many as `standardizer` has, of each row's stage vector.
  PointMatrix StandardizeStages(const IndexList& rows, const Standardizer& standardizer) const;
  TransitionTable GatherTransitions(const IndexList& rows) const;

 private:
  // Consecutive rows of one episode.
  struct Fragment {
    int64_t source_id = 0;
    uint32_t first_row = 0;
    uint32_t row_count = 0;
  };
  struct FragmentView {
    const TransitionBuffer* buffer;
    Fragment fragment;
  };

  static bool IsContinuation(const FragmentView& earlier, const FragmentView& later);
  void AppendJoinedFragments(const std::vector<FragmentView>& views);

  RegressorLayout layout_;
  Index row_size_;
  std::vector<Index> stage_offsets_;  // Of each stage entry in values_, from the transition's row.
  uint32_t first_sequence_number_;
  int64_t transition_count_ = 0;
  std::vector<double> values_;
  IndexList sequence_numbers_;  // One per row; meaningful only in the rows of transitions.
  std::vector<Fragment> fragments_;
};

}  // namespace fpd::control
