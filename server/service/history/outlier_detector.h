// Detects sensor faults in a log whose values are within the declared sensor range.
//
// A jump is a one-step change that is many times the signal's typical change. Jumps divide a signal
// into segments, and the segments in which it varies normally define its normal range. A segment is
// an outlier if it lies well outside that range, is short or stuck at one value, and the jump to it
// did not follow a jump in an action. The test is independent of units, and uses bounded memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "storage/format/block.h"
#include "storage/history.h"

namespace fpd::service {

class OutlierDetector {
 public:
  struct Outlier {
    storage::StepRange steps;
    size_t output_index = 0;
    double value = 0;
  };

  // Takes a log's rows in order, preferably thousands at a time. Their outputs must be finite.
  void AddRows(const storage::Block& rows);
  // Call it once, after the last rows. The result is sorted by first step.
  std::vector<Outlier> FindOutliers();

 private:
  // A histogram of the magnitudes of a signal's changes, with one bin per binary exponent.
  class ChangeHistogram {
   public:
    void AddChange(double change);
    // Returns an upper bound on the 90th percentile, or infinity if there are too few changes.
    double ComputeTypicalChange(bool include_zeros) const;

   private:
    std::array<int64_t, 2048> count_by_exponent_{};
  };

  struct ValueRange {
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();

    void MergeRange(const ValueRange& other);
  };

  struct Segment {
    storage::StepRange steps;
    ValueRange values;
    int64_t change_count = 0;  // Of nonzero changes within the segment.
    double entry_jump = 0;     // Zero at the start of an episode.
    bool follows_action_jump = false;
  };

  struct OutputState {
    ChangeHistogram changes;
    ValueRange normal_range;
    Segment segment;
    std::vector<Segment> excursion;  // The short or stuck segments since the last normal one.
    std::vector<Segment> candidates;

    // `exit_jump` is zero at the end of an episode.
    void EndSegment(double exit_jump);
    void EndExcursion(double exit_jump);
  };

  // Returns a flag per row: whether an action jumped within the preceding kMaxResponseSteps steps.
  std::vector<char> MarkRowsAfterActionJump(const storage::Block& rows);
  // Calls `visit(row, change)` with the magnitude of each change, or NaN at the start of an
  // episode.
  template <typename Visitor>
  void ForEachChange(const storage::Block& rows, storage::Table storage::Block::* table,
                     size_t column, Visitor visit) const;

  std::vector<OutputState> outputs_;
  std::vector<ChangeHistogram> action_changes_;
  storage::Block last_row_;
  int64_t last_response_step_ = -1;
};

}  // namespace fpd::service
