#include "server/service/history/outlier_detector.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace fpd::service {
namespace {

// In multiples of the signal's typical change: the smallest jump, and the smallest distance of an
// outlier from the normal range.
constexpr double kJumpThreshold = 16;
constexpr double kRangeMargin = 8;
// The typical change is unknown with fewer samples.
constexpr int64_t kMinHistogramCount = 20;
// A segment with this many nonzero changes is normal.
constexpr int64_t kMinNormalChangeCount = 3;
constexpr int64_t kMinStuckSteps = 3;
// The longest delay from a jump in an action to its effect on an output.
constexpr int64_t kMaxResponseSteps = 8;
// More jumps than this are taken to be the signal's normal behavior.
constexpr size_t kMaxCandidateCount = 10'000;

}  // namespace

void OutlierDetector::ChangeHistogram::AddChange(double change) {
  if (!std::isnan(change)) ++count_by_exponent_[std::bit_cast<uint64_t>(std::abs(change)) >> 52];
}

double OutlierDetector::ChangeHistogram::ComputeTypicalChange(bool include_zeros) const {
  int exponent = include_zeros ? 0 : 1;  // Biased, as in IEEE 754.
  const int64_t total_count =
      std::accumulate(count_by_exponent_.begin() + exponent, count_by_exponent_.end(), int64_t{0});
  if (total_count < kMinHistogramCount) return std::numeric_limits<double>::infinity();
  int64_t cumulative_count = count_by_exponent_[exponent];
  while (10 * cumulative_count < 9 * total_count)
    cumulative_count += count_by_exponent_[++exponent];
  return std::ldexp(1.0, exponent - 1022);
}

void OutlierDetector::ValueRange::MergeRange(const ValueRange& other) {
  min = std::min(min, other.min);
  max = std::max(max, other.max);
}

void OutlierDetector::OutputState::EndSegment(double exit_jump) {
  if (segment.change_count >= kMinNormalChangeCount ||
      (segment.entry_jump == 0 && exit_jump == 0)) {
    EndExcursion(segment.entry_jump);
    normal_range.MergeRange(segment.values);
    return;
  }
  if (excursion.size() < kMaxCandidateCount) excursion.push_back(segment);
  if (exit_jump == 0) EndExcursion(0);
}

// After an impulse, a plant returns with decaying changes. A faulty sensor either returns with a
// jump as large as the one with which it left, or is stuck.
void OutlierDetector::OutputState::EndExcursion(double exit_jump) {
  if (excursion.empty()) return;
  const Segment& first = excursion.front();
  const double largest_jump = std::ranges::max(excursion, {}, &Segment::entry_jump).entry_jump;
  const bool is_abrupt =
      std::min(first.entry_jump, exit_jump) > 0.4 * std::max(largest_jump, exit_jump);
  const bool is_stuck = std::ranges::any_of(excursion, [](const Segment& part) {
    return part.change_count == 0 && part.steps.last - part.steps.first + 1 >= kMinStuckSteps;
  });
  // The first segment of an episode has no entry jump, so its exit jump is tested instead.
  const Segment& second = excursion.size() > 1 ? excursion[1] : segment;
  const bool is_action_response = (first.entry_jump > 0 ? first : second).follows_action_jump;
  if (is_action_response) {
    for (const Segment& part : excursion) normal_range.MergeRange(part.values);
  } else if ((is_abrupt || is_stuck) && candidates.size() < kMaxCandidateCount) {
    candidates.insert(candidates.end(), excursion.begin(), excursion.end());
  }
  excursion.clear();
}

template <typename Visitor>
void OutlierDetector::ForEachChange(const storage::Block& rows,
                                    storage::Table storage::Block::* table, size_t column,
                                    Visitor visit) const {
  const bool has_last_row = last_row_.size() > 0;
  int64_t previous_episode = has_last_row ? last_row_.episodes[0] : -1;
  double previous_value = has_last_row ? (last_row_.*table)[0][column] : 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    const double value = (rows.*table)[row][column];
    visit(row,
          rows.episodes[row] == previous_episode ? std::abs(value - previous_value) : std::nan(""));
    previous_episode = rows.episodes[row];
    previous_value = value;
  }
}

std::vector<char> OutlierDetector::MarkRowsAfterActionJump(const storage::Block& rows) {
  std::vector<char> has_action_jump(rows.size());
  for (size_t i = 0; i < action_changes_.size(); ++i) {
    ForEachChange(rows, &storage::Block::actions, i,
                  [&](size_t, double change) { action_changes_[i].AddChange(change); });
    const double threshold =
        kJumpThreshold * action_changes_[i].ComputeTypicalChange(/*include_zeros=*/true);
    ForEachChange(rows, &storage::Block::actions, i, [&](size_t row, double change) {
      if (change > threshold) has_action_jump[row] = 1;
    });
  }
  // A row's action is applied after its outputs are measured, so it cannot explain a jump in them:
  // it may be a controller's reaction to that jump.
  std::vector<char> follows_action_jump(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    follows_action_jump[row] = static_cast<char>(rows.steps[row] <= last_response_step_);
    if (has_action_jump[row] != 0) last_response_step_ = rows.steps[row] + kMaxResponseSteps;
  }
  return follows_action_jump;
}

void OutlierDetector::AddRows(const storage::Block& rows) {
  if (rows.size() == 0) return;
  outputs_.resize(rows.states.width);
  action_changes_.resize(rows.actions.width);
  const std::vector<char> follows_action_jump = MarkRowsAfterActionJump(rows);
  for (size_t i = 0; i < outputs_.size(); ++i) {
    OutputState& output = outputs_[i];
    ForEachChange(rows, &storage::Block::states, i,
                  [&](size_t, double change) { output.changes.AddChange(change); });
    const double threshold =
        kJumpThreshold * output.changes.ComputeTypicalChange(/*include_zeros=*/false);
    ForEachChange(rows, &storage::Block::states, i, [&](size_t row, double change) {
      const double value = rows.states[row][i];
      const int64_t step = rows.steps[row];
      if (change <= threshold) {
        output.segment.steps.last = step;
        output.segment.values.MergeRange({value, value});
        output.segment.change_count += change > 0 ? 1 : 0;
        return;
      }
      const double jump = std::isnan(change) ? 0 : change;
      output.EndSegment(jump);
      output.segment = {.steps = {step, step},
                        .values = {value, value},
                        .entry_jump = jump,
                        .follows_action_jump = jump > 0 && follows_action_jump[row] != 0};
    });
  }
  last_row_ = {};
  last_row_.AppendRows(rows, rows.size() - 1, rows.size());
}

std::vector<OutlierDetector::Outlier> OutlierDetector::FindOutliers() {
  std::vector<Outlier> outliers;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    OutputState& output = outputs_[i];
    output.EndSegment(0);
    const ValueRange& normal = output.normal_range;
    if (!(normal.min < normal.max)) continue;
    const double margin =
        kRangeMargin * output.changes.ComputeTypicalChange(/*include_zeros=*/false);
    for (const Segment& candidate : output.candidates) {
      if (candidate.values.min > normal.max + margin ||
          candidate.values.max < normal.min - margin) {
        outliers.push_back({candidate.steps, i, candidate.values.min});
      }
    }
  }
  std::ranges::stable_sort(outliers, {},
                           [](const Outlier& outlier) { return outlier.steps.first; });
  return outliers;
}

}  // namespace fpd::service
