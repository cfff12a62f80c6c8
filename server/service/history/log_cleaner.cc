#include "server/service/history/log_cleaner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <tuple>
#include <utility>

#include "proto/support/status.h"
#include "server/service/history/page.h"
#include "server/service/spec/bounds.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

// The sampling pattern is estimated from at least this many rows, if the log has them.
constexpr int kInitialRowCount = 1000;
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// Data loggers write sentinels such as 1e308 for a missing value.
bool IsValidValue(double value) { return std::abs(value) <= kMaxMagnitude; }

std::span<const double> ViewRow(const RepeatedDouble& values, Index width, int row) {
  return {values.data() + row * width, static_cast<size_t>(width)};
}

void AppendRow(std::span<const double> row, storage::Table& table) {
  table.width = row.size();
  // NaN is stored with one bit pattern, so that the same log always has the same digest.
  for (const double value : row) table.values.push_back(IsValidValue(value) ? value : kNaN);
}

// Appends only the columns that CheckColumnSizes checks.
void AppendImportedColumns(const v1::Rows& source, v1::Rows& destination) {
  destination.mutable_states()->MergeFrom(source.states());
  destination.mutable_disturbances()->MergeFrom(source.disturbances());
  destination.mutable_actions()->MergeFrom(source.actions());
  destination.mutable_episodes()->MergeFrom(source.episodes());
  destination.mutable_times()->MergeFrom(source.times());
  destination.mutable_steps()->MergeFrom(source.steps());
  destination.mutable_excluded()->MergeFrom(source.excluded());
}

}  // namespace

LogCleaner::LogCleaner(const ValidatedEnvironment& environment, bool allow_resampling,
                       storage::Import& import, OverlapDetector& overlap_detector)
    : environment_(environment),
      allow_resampling_(allow_resampling),
      import_(import),
      overlap_detector_(overlap_detector) {}

absl::Status LogCleaner::CheckColumnSizes(const v1::Rows& rows) {
  const control::SignalDimensions& signals = environment_.signals;
  if (rows.states_size() % signals.output_count != 0) {
    return MakeInvalidArgumentError("rows.states: {} numbers do not make rows of {} states",
                                    rows.states_size(), signals.output_count);
  }
  const int64_t row_count = rows.states_size() / signals.output_count;
  for (const auto& [field, size, width] :
       {std::tuple("actions", rows.actions_size(), signals.action_count),
        {"disturbances", rows.disturbances_size(), signals.disturbance_count}}) {
    if (size != row_count * width) {
      return MakeInvalidArgumentError("rows.{}: has {} numbers, but {} rows need {}", field, size,
                                      row_count, row_count * width);
    }
  }
  int column_mask = 0;
  for (const auto& [field, size] : {std::pair("episodes", rows.episodes_size()),
                                    {"times", rows.times_size()},
                                    {"steps", rows.steps_size()},
                                    {"excluded", rows.excluded_size()}}) {
    if (size != 0 && size != row_count) {
      return MakeInvalidArgumentError("rows.{}: has {} values for {} rows", field, size, row_count);
    }
    column_mask = 2 * column_mask + (size != 0 ? 1 : 0);
  }
  if (row_count == 0) return absl::OkStatus();
  if (column_mask != optional_column_mask_.value_or(column_mask)) {
    return MakeInvalidArgumentError(
        "rows: episodes, times, steps and excluded must be in all of a log or none");
  }
  optional_column_mask_ = column_mask;
  return absl::OkStatus();
}

absl::Status LogCleaner::AddRows(const v1::Rows& rows) {
  FPD_RETURN_IF_ERROR(CheckColumnSizes(rows));
  if (sampling_pattern_) return CleanRows(rows);
  AppendImportedColumns(rows, initial_rows_);
  if (initial_rows_.states_size() < kInitialRowCount * environment_.signals.output_count) {
    return absl::OkStatus();
  }
  return CleanInitialRows();
}

absl::Status LogCleaner::CleanInitialRows() {
  FPD_ASSIGN_OR_RETURN(
      sampling_pattern_,
      EstimateSamplingPattern(initial_rows_, environment_.message, allow_resampling_));
  if (sampling_pattern_->needs_resampling) {
    const double sample_time = environment_.message.sample_time();
    resampler_.emplace(sample_time, [this](const LogRow& row) { BufferRow(row); });
    summary_.add_warnings(fmt::format(
        "resampled from {:.6g} s to {:.6g} s: each action is the mean of those in its step",
        *sampling_pattern_->period, sample_time));
  }
  return CleanRows(std::exchange(initial_rows_, {}));
}

absl::Status LogCleaner::CleanRows(const v1::Rows& rows) {
  const control::SignalDimensions& signals = environment_.signals;
  const size_t rows_per_flush = std::max<size_t>(kInitialRowCount, GetRowsPerPage(signals));
  const int row_count = rows.states_size() / signals.output_count;
  for (int i = 0; i < row_count; ++i) {
    const LogRow row{.time = rows.times().empty() ? kNaN : rows.times(i),
                     .states = ViewRow(rows.states(), signals.output_count, i),
                     .disturbances = ViewRow(rows.disturbances(), signals.disturbance_count, i),
                     .actions = ViewRow(rows.actions(), signals.action_count, i),
                     .is_excluded = !rows.excluded().empty() && rows.excluded(i)};
    const int64_t episode = rows.episodes().empty() ? 0 : rows.episodes(i);
    const double step = rows.steps().empty() ? 0 : static_cast<double>(rows.steps(i));
    const bool is_valid = ValidateRow(row);
    if (!is_valid || !previous_row_.is_valid || episode != previous_row_.episode) {
      EndEpisode();
    } else if (!previous_row_.has_action) {
      summary_.set_missing(summary_.missing() + 1);
      EndEpisode();
    } else if (!sampling_pattern_->IsNextSample(row.time - previous_row_.time,
                                                step - previous_row_.step)) {
      summary_.set_gaps(summary_.gaps() + 1);
      EndEpisode();
    }
    previous_row_ = {is_valid, std::ranges::all_of(row.actions, IsValidValue), episode, step,
                     row.time};
    if (is_valid) resampler_ ? resampler_->AddRow(row) : BufferRow(row);
    summary_.set_rows_read(summary_.rows_read() + 1);
    if (buffered_rows_.size() >= rows_per_flush) FPD_RETURN_IF_ERROR(FlushRows());
  }
  return absl::OkStatus();
}

bool LogCleaner::ValidateRow(const LogRow& row) {
  if (!std::ranges::all_of(row.states, IsValidValue) ||
      !std::ranges::all_of(row.disturbances, IsValidValue) ||
      (sampling_pattern_->period && !IsValidValue(row.time))) {
    summary_.set_missing(summary_.missing() + 1);
    return false;
  }
  for (Index i = 0; i < environment_.signals.output_count; ++i) {
    if (row.states[i] < environment_.state_min[i] || row.states[i] > environment_.state_max[i]) {
      summary_.set_out_of_range(summary_.out_of_range() + 1);
      return false;
    }
  }
  return true;
}

void LogCleaner::EndEpisode() {
  if (resampler_) resampler_->EndEpisode();
  is_episode_open_ = false;
}

void LogCleaner::BufferRow(const LogRow& row) {
  if (!std::exchange(is_episode_open_, true)) summary_.set_episodes(summary_.episodes() + 1);
  const int64_t step = resampler_ ? summary_.rows_stored() : summary_.rows_read();
  summary_.set_rows_stored(summary_.rows_stored() + 1);
  buffered_rows_.steps.push_back(step);
  buffered_rows_.episodes.push_back(summary_.episodes() - 1);
  buffered_rows_.times.push_back(IsValidValue(row.time) ? row.time : kNaN);
  AppendRow(row.states, buffered_rows_.states);
  AppendRow(row.disturbances, buffered_rows_.disturbances);
  AppendRow(row.actions, buffered_rows_.actions);
  if (!row.is_excluded) return;
  if (excluded_ranges_.empty() || excluded_ranges_.back().last != step - 1) {
    excluded_ranges_.push_back({step, step});
  }
  excluded_ranges_.back().last = step;
}

absl::Status LogCleaner::FlushRows() {
  buffered_rows_.flags.resize(buffered_rows_.size());
  buffered_rows_.write_times_ms.resize(buffered_rows_.size());
  outlier_detector_.AddRows(buffered_rows_);
  FPD_RETURN_IF_ERROR(overlap_detector_.AddRows(buffered_rows_));
  FPD_RETURN_IF_ERROR(import_.AddRows(buffered_rows_));
  buffered_rows_.Clear();
  return import_.ExcludeRanges(std::exchange(excluded_ranges_, {}));
}

absl::Status LogCleaner::ExcludeOutliers() {
  const std::vector<OutlierDetector::Outlier> outliers = outlier_detector_.FindOutliers();
  if (outliers.empty()) return absl::OkStatus();
  std::vector<storage::StepRange> ranges;
  // The ranges of different outputs may overlap, and each row counts once.
  int64_t row_count = 0;
  int64_t first_uncounted_step = 0;
  for (const auto& [steps, output_index, value] : outliers) {
    ranges.push_back(steps);
    row_count += std::max<int64_t>(0, steps.last + 1 - std::max(first_uncounted_step, steps.first));
    first_uncounted_step = std::max(first_uncounted_step, steps.last + 1);
  }
  summary_.set_wild(row_count);
  const OutlierDetector::Outlier& first = outliers.front();
  summary_.add_warnings(fmt::format(
      "{} rows look like a sensor fault, first '{}' = {} at step {}; they are stored, but excluded "
      "from learning until you include them",
      row_count, environment_.message.states(static_cast<int>(first.output_index)), first.value,
      first.steps.first));
  return import_.ExcludeRanges(ranges);
}

absl::StatusOr<v1::ImportResponse> LogCleaner::FinishLog() {
  if (!optional_column_mask_) return MakeInvalidArgumentError("the log has no rows");
  if (!sampling_pattern_) FPD_RETURN_IF_ERROR(CleanInitialRows());
  EndEpisode();
  if (summary_.rows_stored() == summary_.episodes()) {
    return MakeInvalidArgumentError(
        "the log has no two consecutive valid rows: of {} rows, {} lack a value, {} are out of "
        "range and {} come after a gap",
        summary_.rows_read(), summary_.missing(), summary_.out_of_range(), summary_.gaps());
  }
  FPD_RETURN_IF_ERROR(FlushRows());
  FPD_RETURN_IF_ERROR(overlap_detector_.EndLog());
  FPD_RETURN_IF_ERROR(ExcludeOutliers());
  if (10 * summary_.gaps() > summary_.rows_read()) {
    summary_.add_warnings(
        "over a tenth of the rows come after a gap: the log is not evenly spaced");
  }
  FPD_RETURN_IF_ERROR(import_.EndLog());
  return summary_;
}

}  // namespace fpd::service
