#include "server/control/identification/local/transition_index.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "server/control/identification/local/divergent_episodes.h"
#include "server/control/identification/local/subsampling.h"
#include "server/control/identification/local/transition_outliers.h"

namespace fpd::control {
namespace {

// After compaction, each segment is more than this many times the size of the next.
constexpr int64_t kSegmentSizeRatio = 4;
// A merge of up to this many transitions is never deferred.
constexpr int64_t kMaxImmediateMergeCount = 1 << 16;
constexpr size_t kMaxSegmentSampleCount = 1 << 15;
// Large segments are processed in batches, which keeps the working set in the CPU cache.
constexpr int64_t kBatchRowCount = 4 * kMaxSegmentSampleCount;

// This must precede subsampling, which favors divergent transitions because they are sparse, and
// breaks up the sequences by which they are detected.
IndexList SelectNonDivergentRows(const TransitionBuffer& buffer, const IndexList& rows) {
  IndexList selected;
  for (auto begin = rows.begin(); begin != rows.end();) {
    const auto end = rows.end() - begin < 2 * kBatchRowCount ? rows.end() : begin + kBatchRowCount;
    for (const uint32_t offset :
         SelectNonDivergentTransitions(buffer.GatherTransitions({begin, end}), buffer.layout())) {
      selected.push_back(begin[offset]);
    }
    begin = end;
  }
  return selected;
}

IndexList SubsampleRows(const TransitionBuffer& buffer, const IndexList& rows) {
  if (rows.size() <= kMaxSegmentSampleCount) return rows;
  IndexList strided_rows;
  for (size_t i = 0; i < rows.size(); i += 1 + rows.size() / 2048) strided_rows.push_back(rows[i]);
  const Standardizer standardizer =
      Standardizer::FitQuantiles(buffer.GatherTransitions(strided_rows).stages);
  IndexList sample;
  for (auto begin = rows.begin(); begin != rows.end();) {
    const auto end = begin + std::min<int64_t>(kBatchRowCount, rows.end() - begin);
    sample.insert(sample.end(), begin, end);
    begin = end;
    IndexList selected =
        SubsampleByCell(buffer.StandardizeStages(sample, standardizer), kMaxSegmentSampleCount);
    for (uint32_t& index : selected) index = sample[index];
    sample = std::move(selected);
  }
  return sample;
}

Standardizer FitAugmentedStateStandardizer(TransitionTable sample, const RegressorLayout& layout) {
  const TransitionTable inliers = RemoveRangeOutliers(std::move(sample), layout);
  return Standardizer::FitMoments(inliers.SelectRows(EqualizeDensity(inliers, layout)).stages)
      .SelectLeadingCoordinates(layout.augmented_state_size());
}

}  // namespace

struct TransitionIndex::Segment {
  int64_t size() const { return buffer.transition_count(); }

  TransitionBuffer buffer;
  IndexList sample_rows;
  KdTree tree;
  bool has_divergent_episode;
};

// Returns the first of the trailing segments that are small enough to be merged with `added_count`
// new transitions.
size_t TransitionIndex::FindFirstSegmentToMerge(int64_t added_count,
                                                int64_t max_merged_count) const {
  size_t first_segment = segments_.size();
  for (int64_t merged_count = added_count; first_segment > 0; --first_segment) {
    const int64_t count = segments_[first_segment - 1]->size();
    if (count > kSegmentSizeRatio * merged_count || count + merged_count > max_merged_count) break;
    merged_count += count;
  }
  return first_segment;
}

// Replaces the segments from `first_segment` on, and `added` unless it is null, with one segment.
TransitionIndex TransitionIndex::MergeSegments(size_t first_segment,
                                               const TransitionBuffer* added) const {
  std::vector<const TransitionBuffer*> buffers;
  for (size_t i = first_segment; i < segments_.size(); ++i) {
    buffers.push_back(&segments_[i]->buffer);
  }
  if (added != nullptr) buffers.push_back(added);
  TransitionBuffer buffer = TransitionBuffer::MergeBuffers(buffers);
  const IndexList rows = buffer.ListTransitionRows();
  const IndexList non_divergent_rows = SelectNonDivergentRows(buffer, rows);
  IndexList sample_rows = SubsampleRows(buffer, non_divergent_rows);

  TransitionIndex merged = *this;
  merged.size_ += added != nullptr ? added->transition_count() : 0;
  // All trees share the standardizer, so it can change only when all are rebuilt.
  if (first_segment == 0) {
    merged.standardizer_ =
        FitAugmentedStateStandardizer(buffer.GatherTransitions(sample_rows), layout_);
  }
  KdTree tree(buffer.StandardizeStages(rows, merged.standardizer_), rows);
  merged.segments_.resize(first_segment);
  merged.segments_.push_back(
      std::make_shared<Segment>(Segment{std::move(buffer), std::move(sample_rows), std::move(tree),
                                        non_divergent_rows.size() < rows.size()}));
  return merged;
}

TransitionIndex TransitionIndex::AddTransitions(const TransitionBuffer& buffer) const {
  const int64_t added_count = buffer.transition_count();
  if (added_count == 0) return *this;
  const int64_t max_merged_count = std::max(kMaxImmediateMergeCount, 2 * added_count);
  return MergeSegments(FindFirstSegmentToMerge(added_count, max_merged_count), &buffer);
}

bool TransitionIndex::HasDeferredMerge() const {
  return std::ranges::adjacent_find(segments_, [](const auto& earlier, const auto& later) {
           return earlier->size() <= kSegmentSizeRatio * later->size();
         }) != segments_.end();
}

TransitionIndex TransitionIndex::CompactSegments() const {
  int64_t later_count = size_;
  for (size_t i = 0; i + 1 < segments_.size(); ++i) {
    later_count -= segments_[i]->size();
    if (segments_[i]->size() <= kSegmentSizeRatio * later_count) return MergeSegments(i, nullptr);
  }
  return *this;
}

TransitionIndex TransitionIndex::CreateNextGeneration() const {
  TransitionIndex next(layout_);
  next.generation_ = generation_ + 1;
  return next;
}

bool TransitionIndex::HasDivergentEpisode() const {
  return std::ranges::any_of(segments_, &Segment::has_divergent_episode);
}

void TransitionIndex::FindNeighbors(const DecisionContext& context, NeighborSet& nearest) const {
  nearest.neighbors.clear();
  if (size_ == 0) return;
  Vector coordinates(layout_.augmented_state_size());
  coordinates << context.state, context.disturbances;
  Point query(coordinates.size());
  standardizer_.StandardizePoint(coordinates.data(), query.data());
  uint32_t id_offset = 0;
  for (const auto& segment : segments_) {
    segment->tree.MergeNeighbors(query.data(), nearest, id_offset);
    id_offset += segment->buffer.row_count();
  }
}

// An id is a row number in the concatenation of the segments' buffers.
TransitionIndex::RowLocation TransitionIndex::LocateRow(uint32_t id) const {
  auto segment = segments_.begin();
  for (; id >= (*segment)->buffer.row_count(); ++segment) id -= (*segment)->buffer.row_count();
  return {(*segment)->buffer, id};
}

const double* TransitionIndex::GetRow(uint32_t id) const {
  const auto [buffer, row] = LocateRow(id);
  return buffer.GetRow(row);
}

Vector TransitionIndex::GetStage(uint32_t id) const {
  const auto [buffer, row] = LocateRow(id);
  Vector stage(layout_.stage_size());
  buffer.CopyStage(row, stage.data());
  return stage;
}

TransitionTable TransitionIndex::SampleTransitions(int64_t recent_count) const {
  TransitionTable sample{
      RowMatrix(0, layout_.stage_size()), RowMatrix(0, layout_.signals.output_count), {}};
  int64_t cumulative_count = 0;
  for (const auto& segment : segments_) {
    const TransitionBuffer& buffer = segment->buffer;
    IndexList rows = segment->sample_rows;
    cumulative_count += segment->size();
    const int64_t segment_recent_count =
        std::min(segment->size(), cumulative_count - (size_ - recent_count));
    if (segment_recent_count > 0) {
      const IndexList all_rows = buffer.ListTransitionRows();
      const auto first_recent = all_rows.end() - segment_recent_count;
      std::erase_if(rows, [&](uint32_t row) {
        return buffer.GetSequenceNumber(row) >= buffer.GetSequenceNumber(*first_recent);
      });
      rows.insert(rows.end(), first_recent, all_rows.end());
    }
    const TransitionTable added = buffer.GatherTransitions(rows);
    const Index row_count = sample.size() + added.size();
    sample.stages.conservativeResize(row_count, Eigen::NoChange);
    sample.increments.conservativeResize(row_count, Eigen::NoChange);
    sample.stages.bottomRows(added.size()) = added.stages;
    sample.increments.bottomRows(added.size()) = added.increments;
    sample.sequence_numbers.append_range(added.sequence_numbers);
  }
  return sample;
}

void WriteSearchDiagnostics(const TransitionIndex& index, const NeighborSet& nearest,
                            Diagnostics& diagnostics) {
  const std::vector<Neighbor>& neighbors = nearest.neighbors;
  const bool is_empty = neighbors.empty();
  diagnostics.neighbor_count = static_cast<int>(neighbors.size());
  diagnostics.nearest_distance = is_empty ? 0 : std::sqrt(neighbors.front().squared_distance);
  diagnostics.farthest_distance = is_empty ? 0 : std::sqrt(neighbors.back().squared_distance);
  diagnostics.values.assign({{"tuples", static_cast<double>(index.size())}});
}

}  // namespace fpd::control
