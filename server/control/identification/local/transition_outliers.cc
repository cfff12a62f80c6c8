#include "server/control/identification/local/transition_outliers.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <set>
#include <utility>

#include "server/control/identification/local/divergent_episodes.h"
#include "server/control/math/kd_tree.h"
#include "server/control/math/quantile.h"
#include "server/control/math/standardizer.h"

namespace fpd::control {
namespace {

constexpr int kMaxGapCount = 16;  // Per output and sign.
// A signal with fewer distinct values is a switch or a coarse sensor, whose gaps are normal.
constexpr size_t kMinDistinctValueCount = 16;
constexpr size_t kResidualNeighborCount = 16;

// An output times +1 or -1, so that a test of the upper tail serves for both tails.
struct SignedOutput {
  Vector GetPresentValues(const TransitionTable& transitions) const {
    return sign * transitions.stages.col(index);
  }
  Vector GetNextValues(const TransitionTable& transitions) const {
    return GetPresentValues(transitions) + sign * transitions.increments.col(index);
  }

  Index index;
  double sign;
};

// An interval that contains no value of an output.
struct ValueGap {
  double midpoint;
  double width;
  bool has_single_value_above;
};

// Returns the highest gap above the median that is wider than 1.5 times its distance from the lower
// quartile.
std::optional<ValueGap> FindHighestGap(const TransitionTable& transitions,
                                       const SignedOutput& output) {
  Vector values(2 * transitions.size());
  values << output.GetPresentValues(transitions), output.GetNextValues(transitions);
  std::ranges::sort(values);
  const Index quartile_rank = values.size() / 4;
  for (Index i = values.size() - 2; i > values.size() / 2; --i) {
    const double width = values[i + 1] - values[i];
    if (width <= 1.5 * (values[i] - values[quartile_rank])) continue;
    if (std::set<double>(values.begin(), values.begin() + i).size() < kMinDistinctValueCount) {
      return std::nullopt;
    }
    const double range_above = values[values.size() - 1] - values[i + 1];
    return ValueGap{values[i] + width / 2, width, range_above <= 1e-9 * width};
  }
  return std::nullopt;
}

// Whether the values above `gap` are outliers.
bool IsOutlierGap(const TransitionTable& transitions, const SignedOutput& output,
                  const ValueGap& gap) {
  const Vector present = output.GetPresentValues(transitions);
  const Vector next = output.GetNextValues(transitions);
  IndexList rows_below;
  IndexList crossing_rows;
  for (Index i = 0; i < transitions.size(); ++i) {
    if (present[i] < gap.midpoint) rows_below.push_back(i);
    if ((present[i] < gap.midpoint) != (next[i] < gap.midpoint)) crossing_rows.push_back(i);
  }
  // Without crossings, the values above are either a second operating point that was logged
  // separately, or a stuck sensor, which has a single value.
  if (crossing_rows.empty() || rows_below.empty()) return gap.has_single_value_above;
  const AffineModel model = FitAffineModel(transitions.SelectRows(rows_below));
  const Vector errors =
      model.ComputeResiduals(transitions.SelectRows(crossing_rows)).col(output.index).cwiseAbs();
  return (errors.array() < gap.width / 2).count() < 0.6 * errors.size();
}

// Returns the transitions in which the next, present and lagged values are all below `threshold`.
TransitionTable SelectTransitionsBelow(const TransitionTable& transitions,
                                       const RegressorLayout& layout, const SignedOutput& output,
                                       double threshold) {
  const Vector next = output.GetNextValues(transitions);
  IndexList columns(layout.lag_count());
  for (int lag = 0; lag < layout.lag_count(); ++lag) {
    columns[lag] = layout.GetOutputIndex(lag) + output.index;
  }
  IndexList rows;
  for (Index i = 0; i < transitions.size(); ++i) {
    const auto is_below = [&](uint32_t column) {
      return output.sign * transitions.stages(i, column) < threshold;
    };
    if (next[i] < threshold && std::ranges::all_of(columns, is_below)) rows.push_back(i);
  }
  return transitions.SelectRows(rows);
}

// Whether a residual deviates from its neighbors' median by more than 10 times the upper quartile
// of their absolute deviations.
bool IsLocalOutlier(const RowMatrix& residuals, Index row, Index output_index,
                    const NeighborSet& nearest) {
  Vector neighbor_residuals(nearest.neighbors.size());
  for (Index k = 0; k < neighbor_residuals.size(); ++k) {
    neighbor_residuals[k] = residuals(nearest.neighbors[k].id, output_index);
  }
  const double median = ComputeQuantile(neighbor_residuals, 0.5);
  const double deviation = ComputeQuantile((neighbor_residuals.array() - median).abs(), 0.75);
  return std::abs(residuals(row, output_index) - median) > 10 * deviation;
}

}  // namespace

TransitionTable RemoveRangeOutliers(TransitionTable transitions, const RegressorLayout& layout) {
  for (Index index = 0; index < layout.signals.output_count; ++index) {
    for (const SignedOutput output : {SignedOutput{index, 1}, SignedOutput{index, -1}}) {
      for (int gap_count = 0; gap_count < kMaxGapCount; ++gap_count) {
        const std::optional<ValueGap> gap = FindHighestGap(transitions, output);
        if (!gap || !IsOutlierGap(transitions, output, *gap)) break;
        TransitionTable inliers =
            SelectTransitionsBelow(transitions, layout, output, gap->midpoint);
        if (inliers.size() == 0) break;
        transitions = std::move(inliers);
      }
    }
  }
  // The outliers may have masked a divergent episode.
  return transitions.SelectRows(SelectNonDivergentTransitions(transitions, layout));
}

TransitionTable RemoveResidualOutliers(const TransitionTable& transitions,
                                       const RegressorLayout& layout) {
  const RowMatrix residuals = FitAffineModel(transitions).ComputeResiduals(transitions);
  const Standardizer standardizer = Standardizer::FitMoments(transitions.stages);
  const PointMatrix points = standardizer.StandardizeRows(transitions.stages);
  const KdTree tree(points);
  NeighborSet nearest{.max_count = kResidualNeighborCount};
  std::set<uint32_t> contaminated;  // Sequence numbers.
  for (Index j = 0; j < residuals.cols(); ++j) {
    const double threshold = std::max(6 * ComputeQuantile(residuals.col(j).cwiseAbs(), 0.5),
                                      0.2 / standardizer.inverse_scale[j]);
    for (Index i = 0; i < transitions.size(); ++i) {
      if (std::abs(residuals(i, j)) <= threshold) continue;
      tree.FindNeighbors(&points(i, 0), nearest);
      if (!IsLocalOutlier(residuals, i, j, nearest)) continue;
      // The next output of this transition is a regressor of the following lag_count() transitions.
      for (int lag = 0; lag <= layout.lag_count(); ++lag) {
        contaminated.insert(transitions.sequence_numbers[i] + lag);
      }
    }
  }
  IndexList rows = CreateIndexRange(transitions.size());
  std::erase_if(
      rows, [&](uint32_t row) { return contaminated.contains(transitions.sequence_numbers[row]); });
  return rows.empty() ? transitions : transitions.SelectRows(rows);
}

}  // namespace fpd::control
