#include "server/control/identification/local/periodic_signal_detection.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "server/control/math/quantile.h"

namespace fpd::control {
namespace {

std::optional<PeriodicSignal> DetectPeriodicSignal(const TransitionTable& transitions,
                                                   Index output_index) {
  const auto present = transitions.stages.col(output_index);
  const Vector next = present + transitions.increments.col(output_index);
  const double min = std::min(next.minCoeff(), present.minCoeff());
  const double max = std::max(next.maxCoeff(), present.maxCoeff());
  IndexList jump_rows;
  IndexList continuous_rows;
  for (Index i = 0; i < transitions.size(); ++i) {
    const double range_fraction = std::abs(transitions.increments(i, output_index)) / (max - min);
    // The jumps must be well separated from the other increments.
    if (range_fraction > 0.35 && range_fraction < 0.65) return std::nullopt;
    (range_fraction > 0.5 ? jump_rows : continuous_rows).push_back(i);
  }
  if (jump_rows.size() < 3 || 4 * jump_rows.size() > continuous_rows.size()) return std::nullopt;
  const TransitionTable continuous = transitions.SelectRows(continuous_rows);
  // A binary signal also jumps across its range, but is otherwise constant.
  if (ComputeQuantile(continuous.increments.col(output_index).cwiseAbs(), 0.9) == 0) {
    return std::nullopt;
  }
  const Vector jump_sizes = FitAffineModel(continuous)
                                .ComputeResiduals(transitions.SelectRows(jump_rows))
                                .col(output_index)
                                .cwiseAbs();
  const double period = std::max(max - min, ComputeQuantile(jump_sizes, 0.5));
  if (ComputeQuantile((jump_sizes.array() - period).abs(), 0.8) > 0.02 * period) {
    return std::nullopt;
  }
  return PeriodicSignal{output_index, (min + max) / 2, period};
}

}  // namespace

std::vector<PeriodicSignal> UnwrapPeriodicSignals(TransitionTable& transitions) {
  std::vector<PeriodicSignal> signals;
  for (Index output_index = 0; output_index < transitions.increments.cols(); ++output_index) {
    const std::optional<PeriodicSignal> signal = DetectPeriodicSignal(transitions, output_index);
    if (!signal) continue;
    signals.push_back(*signal);
    for (double& increment : transitions.increments.col(output_index)) {
      increment = std::remainder(increment, signal->period);
    }
  }
  return signals;
}

}  // namespace fpd::control
