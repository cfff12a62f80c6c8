#include "server/service/history/sampling_pattern.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "proto/support/status.h"

namespace fpd::service {
namespace {

// The largest relative difference between a log's period and the environment's sample time.
constexpr double kPeriodTolerance = 0.05;

// Returns the finite differences between consecutive rows of an episode, in ascending order.
template <typename Column>
std::vector<double> ComputeSortedIncrements(const v1::Rows& rows, const Column& column) {
  std::vector<double> increments;
  for (int row = 1; row < column.size(); ++row) {
    const double increment =
        static_cast<double>(column[row]) - static_cast<double>(column[row - 1]);
    const bool is_same_episode =
        rows.episodes().empty() || rows.episodes(row) == rows.episodes(row - 1);
    if (is_same_episode && std::isfinite(increment)) increments.push_back(increment);
  }
  std::ranges::sort(increments);
  return increments;
}

double GetMedian(const std::vector<double>& sorted) { return sorted[(sorted.size() - 1) / 2]; }

// Whether the times come from a periodic clock, and not from a simulation that ran at full speed:
// the interdecile range of the increments is within 1% of their median.
bool IsPeriodic(const std::vector<double>& sorted_increments) {
  const size_t decile_index = sorted_increments.size() / 10;
  if (decile_index < 2) return false;
  const double median = GetMedian(sorted_increments);
  const double interdecile_range = sorted_increments[sorted_increments.size() - 1 - decile_index] -
                                   sorted_increments[decile_index];
  return median >= 1e-3 && interdecile_range <= 0.01 * median;
}

absl::Status CheckPeriodPositive(double period) {
  if (period > 0) return absl::OkStatus();
  if (period < 0) {
    return MakeInvalidArgumentError("the log's times run backwards; sort it oldest first");
  }
  return MakeInvalidArgumentError(
      "most of the log's rows repeat the time of the row before, so gaps cannot be found; give "
      "finer times, or leave the time column out");
}

}  // namespace

absl::StatusOr<SamplingPattern> EstimateSamplingPattern(const v1::Rows& initial_rows,
                                                        const v1::Environment& environment,
                                                        bool allow_resampling) {
  SamplingPattern pattern;
  // ExportRows writes these three columns, and marks every gap in the step numbers.
  const bool is_export = !initial_rows.episodes().empty() && !initial_rows.steps().empty() &&
                         !initial_rows.excluded().empty();
  const std::vector<double> step_increments =
      ComputeSortedIncrements(initial_rows, initial_rows.steps());
  if (!step_increments.empty()) {
    const double stride = GetMedian(step_increments);
    if (stride < 0) {
      return MakeInvalidArgumentError("the log's steps run backwards; sort it oldest first");
    }
    if (stride > 0) pattern.stride = is_export ? 1 : stride;
  }
  const std::vector<double> time_increments =
      ComputeSortedIncrements(initial_rows, initial_rows.times());
  if (allow_resampling && (time_increments.empty() || !environment.has_sample_time())) {
    return MakeInvalidArgumentError(
        "resample: needs times in the log, and a sample_time in the environment");
  }
  if (time_increments.empty() || (is_export && !allow_resampling && !IsPeriodic(time_increments))) {
    return pattern;
  }
  const double period = GetMedian(time_increments);
  FPD_RETURN_IF_ERROR(CheckPeriodPositive(period));
  if (!is_export || allow_resampling) pattern.period = period;

  const double sample_time = environment.sample_time();
  if (!environment.has_sample_time() || std::abs(period / sample_time - 1) <= kPeriodTolerance) {
    return pattern;
  }
  if (period > sample_time || !allow_resampling) {
    return MakeFailedPreconditionError(
        "the log has a row every {:.6g} s, but the sample_time of '{}' is {:.6g} s; check the unit "
        "of its times{}",
        period, environment.name(), sample_time,
        period > sample_time ? " (a slower log cannot be resampled to a shorter period)"
                             : ", or ask to resample it");
  }
  pattern.needs_resampling = true;
  return pattern;
}

}  // namespace fpd::service
