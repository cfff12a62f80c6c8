#include "server/control/identification/local/transition_buffer.h"

#include <algorithm>
#include <cstddef>
#include <unordered_map>

namespace fpd::control {

TransitionBuffer::TransitionBuffer(const RegressorLayout& layout, uint32_t first_sequence_number)
    : layout_(layout),
      row_size_(layout.signals.output_count + layout.signals.disturbance_count +
                layout.signals.action_count),
      stage_offsets_(layout.stage_size()),
      first_sequence_number_(first_sequence_number) {
  const auto [output_count, action_count, disturbance_count] = layout.signals;
  for (int lag = 0; lag < layout.lag_count(); ++lag) {
    // Walks through the row that is `lag` rows earlier.
    Index offset = -lag * row_size_;
    const auto map_signals = [&](Index first_stage_index, Index count) {
      for (Index j = 0; j < count; ++j) stage_offsets_[first_stage_index + j] = offset++;
    };
    map_signals(layout.GetOutputIndex(lag), output_count);
    map_signals(layout.GetDisturbanceIndex(lag), disturbance_count);
    map_signals(layout.GetActionIndex(lag), action_count);
  }
}

void TransitionBuffer::AppendEpisode(const Episode& episode, int64_t source_id) {
  const auto [output_count, action_count, disturbance_count] = layout_.signals;
  const Index sample_count = episode.outputs.rows();
  if (sample_count <= layout_.overlap_count()) return;
  fragments_.push_back({source_id, row_count(), static_cast<uint32_t>(sample_count)});
  values_.resize(values_.size() + sample_count * row_size_);
  Eigen::Map<RowMatrix> samples(&values_[row_count() * row_size_], sample_count, row_size_);
  samples.leftCols(output_count) = episode.outputs;
  if (disturbance_count > 0) {
    samples.middleCols(output_count, disturbance_count) = episode.disturbances;
  }
  samples.topRightCorner(sample_count - 1, action_count) = episode.actions;
  for (Index row = 0; row < sample_count; ++row) {
    sequence_numbers_.push_back(first_sequence_number_ + transition_count_ + row -
                                (layout_.lag_count() - 1));
  }
  transition_count_ += sample_count - layout_.overlap_count();
}

// Two fragments that agree on the whole overlap yield the same transitions, joined or separate.
bool TransitionBuffer::IsContinuation(const FragmentView& earlier, const FragmentView& later) {
  const RegressorLayout& layout = earlier.buffer->layout_;
  const uint32_t end_row = earlier.fragment.first_row + earlier.fragment.row_count;
  const double* overlap = earlier.buffer->GetRow(end_row - layout.overlap_count());
  // The last row of a fragment has no action.
  const Index value_count =
      layout.overlap_count() * earlier.buffer->row_size_ - layout.signals.action_count;
  return std::equal(overlap, overlap + value_count, later.buffer->GetRow(later.fragment.first_row));
}

void TransitionBuffer::AppendJoinedFragments(const std::vector<FragmentView>& views) {
  const uint32_t first_row = row_count();
  for (const auto& [buffer, fragment] : views) {
    // The last successor_count rows of an overlap come from the later fragment, whose copy has the
    // last action and the sequence numbers of the new transitions.
    const bool is_first = row_count() == first_row;
    const uint32_t skipped_count = is_first ? 0 : layout_.lag_count() - 1;
    if (!is_first) sequence_numbers_.resize(row_count() - layout_.successor_count);
    values_.resize(row_count() * row_size_);
    const double* values = buffer->GetRow(fragment.first_row);
    values_.insert(values_.end(), values + skipped_count * row_size_,
                   values + fragment.row_count * row_size_);
    const auto numbers = buffer->sequence_numbers_.begin() + fragment.first_row;
    sequence_numbers_.insert(sequence_numbers_.end(), numbers + skipped_count,
                             numbers + fragment.row_count);
  }
  fragments_.push_back({views.front().fragment.source_id, first_row, row_count() - first_row});
  transition_count_ += fragments_.back().row_count - layout_.overlap_count();
}

TransitionBuffer TransitionBuffer::MergeBuffers(std::span<const TransitionBuffer* const> buffers) {
  std::vector<std::vector<FragmentView>> episodes;
  std::unordered_map<int64_t, size_t> last_episode_by_source;
  TransitionBuffer merged(buffers.front()->layout_, buffers.front()->first_sequence_number_);
  size_t merged_row_count = 0;
  for (const TransitionBuffer* buffer : buffers) {
    for (const Fragment& fragment : buffer->fragments_) {
      const FragmentView view{buffer, fragment};
      const auto last = last_episode_by_source.find(fragment.source_id);
      if (last != last_episode_by_source.end() &&
          IsContinuation(episodes[last->second].back(), view)) {
        episodes[last->second].push_back(view);
        merged_row_count += fragment.row_count - merged.layout_.overlap_count();
      } else {
        last_episode_by_source[fragment.source_id] = episodes.size();
        episodes.push_back({view});
        merged_row_count += fragment.row_count;
      }
    }
  }
  merged.values_.reserve(merged_row_count * merged.row_size_);
  merged.sequence_numbers_.reserve(merged_row_count);
  for (const std::vector<FragmentView>& views : episodes) merged.AppendJoinedFragments(views);
  return merged;
}

IndexList TransitionBuffer::ListTransitionRows() const {
  IndexList rows;
  rows.reserve(transition_count_);
  for (const Fragment& fragment : fragments_) {
    for (uint32_t row = layout_.lag_count() - 1; row + layout_.successor_count < fragment.row_count;
         ++row) {
      rows.push_back(fragment.first_row + row);
    }
  }
  const auto get_sequence_number = [&](uint32_t row) { return sequence_numbers_[row]; };
  if (!std::ranges::is_sorted(rows, {}, get_sequence_number)) {
    std::ranges::sort(rows, {}, get_sequence_number);
  }
  return rows;
}

void TransitionBuffer::CopyStage(uint32_t row, double* stage) const {
  const double* values = GetRow(row);
  for (const Index offset : stage_offsets_) *stage++ = values[offset];
}

PointMatrix TransitionBuffer::StandardizeStages(const IndexList& rows,
                                                const Standardizer& standardizer) const {
  PointMatrix points(rows.size(), standardizer.center.size());
  Vector stage(layout_.stage_size());
  for (Index i = 0; i < points.rows(); ++i) {
    CopyStage(rows[i], stage.data());
    standardizer.StandardizePoint(stage.data(), &points(i, 0));
  }
  return points;
}

TransitionTable TransitionBuffer::GatherTransitions(const IndexList& rows) const {
  TransitionTable transitions{RowMatrix(rows.size(), layout_.stage_size()),
                              RowMatrix(rows.size(), layout_.signals.output_count),
                              IndexList(rows.size())};
  for (Index i = 0; i < transitions.size(); ++i) {
    CopyStage(rows[i], &transitions.stages(i, 0));
    const double* outputs = GetRow(rows[i]);
    for (Index j = 0; j < transitions.increments.cols(); ++j) {
      transitions.increments(i, j) = outputs[row_size_ + j] - outputs[j];
    }
    transitions.sequence_numbers[i] = sequence_numbers_[rows[i]];
  }
  return transitions;
}

}  // namespace fpd::control
