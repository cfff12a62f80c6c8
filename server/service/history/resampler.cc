#include "server/service/history/resampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace fpd::service {
namespace {

void InterpolateValues(std::span<const double> from, std::span<const double> to, double fraction,
                       std::vector<double>& result) {
  for (size_t i = 0; i < result.size(); ++i) result[i] = std::lerp(from[i], to[i], fraction);
}

}  // namespace

void Resampler::Sample::AssignRow(const LogRow& row) {
  time = row.time;
  states.assign(row.states.begin(), row.states.end());
  disturbances.assign(row.disturbances.begin(), row.disturbances.end());
  actions.assign(row.actions.begin(), row.actions.end());
  is_excluded = row.is_excluded;
}

// A running mean, unlike a sum, reproduces a constant action exactly.
void Resampler::IntegrateAction(double end_time) {
  if (end_time <= integration_time_) return;
  const double fraction = (end_time - integration_time_) / (end_time - pending_output_.time);
  InterpolateValues(pending_output_.actions, last_input_.actions, fraction,
                    pending_output_.actions);
  integration_time_ = end_time;
}

void Resampler::AddRow(const LogRow& row) {
  if (period_count_ < 0) {
    period_count_ = 0;
    start_time_ = integration_time_ = row.time;
    pending_output_.AssignRow(row);
    last_input_.AssignRow(row);
    return;
  }
  // A row whose time misses a grid point only by round-off counts as that grid point.
  const double tolerance = std::max(1e-9 * period_, 1e-15 * std::abs(row.time));
  while (true) {
    const double grid_time = start_time_ + static_cast<double>(period_count_ + 1) * period_;
    if (!(grid_time <= row.time + tolerance)) break;
    const double time = grid_time >= row.time - tolerance ? row.time : grid_time;
    IntegrateAction(time);
    emit_row_(pending_output_.view());
    ++period_count_;
    const double fraction = (time - last_input_.time) / (row.time - last_input_.time);
    pending_output_.time = time;
    InterpolateValues(last_input_.states, row.states, fraction, pending_output_.states);
    InterpolateValues(last_input_.disturbances, row.disturbances, fraction,
                      pending_output_.disturbances);
    pending_output_.is_excluded = time < row.time && last_input_.is_excluded;
  }
  IntegrateAction(row.time);
  pending_output_.is_excluded = pending_output_.is_excluded || row.is_excluded;
  last_input_.AssignRow(row);
}

void Resampler::EndEpisode() {
  if (period_count_ < 0) return;
  std::ranges::fill(pending_output_.actions, std::numeric_limits<double>::quiet_NaN());
  emit_row_(pending_output_.view());
  period_count_ = -1;
}

}  // namespace fpd::service
