#include "server/control/identification/local/divergent_episodes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "server/control/math/quantile.h"

namespace fpd::control {
namespace {

// An output's deviation is its distance from the median of the episodes' initial values. The ratio
// of successive doubling times of the deviation is 1 for exponential growth, 1.41 for constant
// acceleration, 2 for a ramp, and larger for a response that settles.
constexpr double kMaxExponentialDoublingRatio = 1.1;
constexpr double kMaxDivergentDoublingRatio = 1.6;
// The actions have control authority if they explain this fraction of some output's increments.
constexpr double kMinAuthorityFraction = 0.3;
// A growing oscillation crosses zero, but has a large deviation for this fraction of the time.
constexpr double kMinLargeDeviationFraction = 0.6;
// The first doublings are retained: they locate the boundary of the recoverable region, and they
// contain any unstable equilibrium that the history only passed through.
constexpr size_t kRetainedDoublingCount = 3;
// An abrupt increment exceeds this multiple of the 90% quantile of the increments.
constexpr double kAbruptIncrementFactor = 4;
constexpr Index kMinTransitionsPerRegressor = 4;

// The rows [begin, end) are consecutive transitions of one episode.
struct RowRange {
  Index begin = 0;
  Index end = 0;
};
using RowRanges = std::vector<RowRange>;

RowRanges FindEpisodeRanges(const TransitionTable& transitions) {
  const Index output_count = transitions.increments.cols();
  const auto is_continuation = [&](Index row) {
    const auto increment = transitions.increments.row(row - 1).array();
    const auto previous = transitions.stages.row(row - 1).head(output_count).array();
    const auto present = transitions.stages.row(row).head(output_count).array();
    return ((previous + increment - present).abs() <= 1e-12 * (previous.abs() + present.abs()))
        .all();
  };
  RowRanges ranges;
  for (Index row = 0; row < transitions.size(); ++row) {
    if (row == 0 || !is_continuation(row)) ranges.push_back({row, row});
    ++ranges.back().end;
  }
  return ranges;
}

Index CountRows(const RowRanges& ranges) {
  Index count = 0;
  for (const auto [begin, end] : ranges) count += end - begin;
  return count;
}

bool HasControlAuthority(const TransitionTable& transitions, Index action_count) {
  const auto actions = transitions.stages.rightCols(action_count);
  const Matrix gain = FitAffineModel(transitions).jacobian.rightCols(action_count);
  const Matrix effects = (actions.rowwise() - actions.colwise().mean()) * gain.transpose();
  return (effects.colwise().norm().array() >
          kMinAuthorityFraction * transitions.increments.colwise().norm().array())
      .any();
}

// The deviation of one output before and after each transition.
struct OutputDeviations {
  Vector present;
  Vector next;
};

struct Truncation {
  RowRanges remaining;
  IndexList removed_rows;
  bool is_exponential = false;
};

// Ends each range where its deviation first exceeds the maximum deviation divided by `factor`.
// Returns nothing unless the ranges that do so are accelerating.
std::optional<Truncation> TruncateByFactor(RowRanges ranges, const OutputDeviations& deviations,
                                           double factor) {
  const Vector& next = deviations.next;
  double max_deviation = 0;
  for (const auto [begin, end] : ranges) {
    for (Index row = begin; row < end; ++row) max_deviation = std::max(max_deviation, next[row]);
  }
  const double outer_bound = max_deviation / factor;
  const double inner_bound = outer_bound / factor;
  const auto exceeds_inner_bound = [&](double deviation) { return deviation > inner_bound; };
  const auto exceeds_outer_bound = [&](double deviation) { return deviation > outer_bound; };
  double truncated_range_count = 0;
  double inner_start_count = 0;  // Truncated ranges that start within the inner bound.
  double inner_step_count = 0;   // Steps from the inner bound to the outer one.
  double large_step_count = 0;   // Removed steps that are beyond the inner bound.
  IndexList removed_rows;
  for (auto& [begin, end] : ranges) {
    const auto last = next.begin() + end;
    const auto inner_crossing = std::find_if(next.begin() + begin, last, exceeds_inner_bound);
    const auto outer_crossing = std::find_if(inner_crossing, last, exceeds_outer_bound);
    if (outer_crossing == last) continue;
    ++truncated_range_count;
    if (deviations.present[begin] <= inner_bound) ++inner_start_count;
    inner_step_count += static_cast<double>(outer_crossing - inner_crossing);
    large_step_count +=
        static_cast<double>(std::count_if(outer_crossing, last, exceeds_inner_bound));
    for (Index row = outer_crossing - next.begin(); row < end; ++row) removed_rows.push_back(row);
    end = outer_crossing - next.begin();
  }
  const auto outer_step_count = static_cast<double>(removed_rows.size());
  if (2 * inner_start_count <= truncated_range_count ||
      large_step_count < kMinLargeDeviationFraction * outer_step_count ||
      outer_step_count > kMaxDivergentDoublingRatio * inner_step_count + truncated_range_count) {
    return std::nullopt;
  }
  return Truncation{std::move(ranges), std::move(removed_rows),
                    outer_step_count <= kMaxExponentialDoublingRatio * inner_step_count};
}

// The factors above 2 are for a single oscillation, whose peaks may grow by more than that.
std::optional<Truncation> TruncateLastDoubling(const RowRanges& ranges,
                                               const OutputDeviations& deviations) {
  for (const double factor : {2, 4, 8}) {
    if (auto truncation = TruncateByFactor(ranges, deviations, factor)) return truncation;
  }
  return std::nullopt;
}

OutputDeviations ComputeOutputDeviations(const TransitionTable& transitions, Index output_index,
                                         const RowRanges& ranges) {
  const auto values = transitions.stages.col(output_index);
  Vector initial_values(ranges.size());
  std::ranges::transform(ranges, initial_values.begin(),
                         [&](RowRange range) { return values[range.begin]; });
  const Vector offsets = values.array() - ComputeQuantile(initial_values, 0.5);
  return {offsets.cwiseAbs(), (offsets + transitions.increments.col(output_index)).cwiseAbs()};
}

RowRanges TruncateGradualDivergence(const TransitionTable& transitions, const StateLayout& layout,
                                    Index output_index, const RowRanges& ranges) {
  const OutputDeviations deviations = ComputeOutputDeviations(transitions, output_index, ranges);
  std::vector<Truncation> truncations;  // From the largest deviation to the smallest.
  while (auto truncation = TruncateLastDoubling(
             truncations.empty() ? ranges : truncations.back().remaining, deviations)) {
    if (CountRows(truncation->remaining) < kMinTransitionsPerRegressor * layout.stage_size()) break;
    truncations.push_back(std::move(*truncation));
  }
  const RowRanges* remaining = &ranges;
  for (size_t i = 0; i + kRetainedDoublingCount < truncations.size(); ++i) {
    // Episodes that end during a doubling shorten its apparent time, so the preceding doublings
    // must be exponential too.
    const bool is_exponential = std::ranges::all_of(
        std::span(truncations).subspan(i, kRetainedDoublingCount + 1), &Truncation::is_exponential);
    // A double integrator under a constant action accelerates too, but is not out of control.
    if (!is_exponential && HasControlAuthority(transitions.SelectRows(truncations[i].removed_rows),
                                               layout.signals.action_count)) {
      break;
    }
    remaining = &truncations[i].remaining;
  }
  return *remaining;
}

// A divergence such as a thermal runaway may be too fast for its doublings to be sampled.
void TruncateAbruptDivergence(const TransitionTable& transitions, Index output_index,
                              RowRanges& ranges) {
  const Vector magnitudes = transitions.increments.col(output_index).cwiseAbs();
  const double threshold = kAbruptIncrementFactor * ComputeQuantile(magnitudes, 0.9);
  if (threshold == 0) return;
  for (auto& [begin, end] : ranges) {
    while (end - begin > 1 && magnitudes[end - 1] > std::max(threshold, magnitudes[end - 2])) --end;
  }
}

}  // namespace

IndexList SelectNonDivergentTransitions(const TransitionTable& transitions,
                                        const StateLayout& layout) {
  RowRanges ranges = FindEpisodeRanges(transitions);
  for (Index i = 0; i < transitions.increments.cols() && !ranges.empty(); ++i) {
    ranges = TruncateGradualDivergence(transitions, layout, i, ranges);
    TruncateAbruptDivergence(transitions, i, ranges);
  }
  IndexList rows;
  for (const auto [begin, end] : ranges) {
    for (Index row = begin; row < end; ++row) rows.push_back(row);
  }
  return rows;
}

}  // namespace fpd::control
