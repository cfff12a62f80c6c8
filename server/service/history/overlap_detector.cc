#include "server/service/history/overlap_detector.h"

#include <absl/time/time.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string_view>
#include <utility>

#include "proto/support/status.h"
#include "server/service/history/selection.h"

namespace fpd::service {
namespace {

// A Unix time in 1973. Smaller times are taken to be relative to the start of an experiment.
constexpr double kMinCalendarTime = 1e8;
// A thermostat's limit cycle has a few distinct transitions, and a ramp in whole degrees some tens.
constexpr size_t kMinDistinctTransitions = 50;
constexpr size_t kMaxRetainedRows = 100'000;

size_t HashValues(std::span<const double> values) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

std::string FormatTimestamp(double unix_time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ",
                          absl::UnixEpoch() + absl::Milliseconds(std::round(1e3 * unix_time)),
                          absl::UTCTimeZone());
}

}  // namespace

OverlapDetector::RowDigest OverlapDetector::ComputeDigest(const storage::Block& rows, size_t row) {
  return {rows.times[row], HashValues(rows.states[row]),
          3 * HashValues(rows.actions[row]) + HashValues(rows.disturbances[row])};
}

absl::Status OverlapDetector::LoadStoredLogs() {
  if (std::exchange(has_loaded_stored_logs_, true)) return absl::OkStatus();
  return ForEachSource(history_, {}, [&](const storage::Source& source) {
    if (!source.is_session) other_logs_.push_back({.name = source.name, .stored_source = source});
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<OverlapDetector::RowDigest>> OverlapDetector::ReadDigests(
    const Log& log, TimeInterval interval, size_t max_row_count) const {
  if (!log.stored_source) {
    return std::vector(
        std::ranges::lower_bound(log.last_rows, interval.first, {}, &RowDigest::time),
        std::ranges::upper_bound(log.last_rows, interval.last, {}, &RowDigest::time));
  }
  v1::Selection selection;
  selection.set_from_time(interval.first);
  selection.set_to_time(interval.last);
  std::vector<RowDigest> digests;
  const auto append_digests = [&](const Page& page, size_t begin, size_t end) {
    for (size_t row = begin; row < end && digests.size() <= max_row_count; ++row) {
      digests.push_back(ComputeDigest(page.rows, row));
    }
    return absl::OkStatus();
  };
  FPD_RETURN_IF_ERROR(
      ForEachRowRange(history_, environment_, *log.stored_source, selection, append_digests));
  return digests;
}

absl::Status OverlapDetector::LoadInterval(Log& log) const {
  if (log.interval || !log.stored_source) return absl::OkStatus();
  const storage::Source& source = *log.stored_source;
  FPD_ASSIGN_OR_RETURN(const storage::Block first, history_.ReadRows(source, source.first_step, 1));
  FPD_ASSIGN_OR_RETURN(const storage::Block last,
                       history_.ReadRows(source, source.next_step - 1, 1));
  if (first.size() > 0 && last.size() > 0) log.interval = {first.times[0], last.times[0]};
  return absl::OkStatus();
}

absl::Status OverlapDetector::CompareRows(std::span<const RowDigest> current_rows,
                                          TimeInterval interval, Log& other) const {
  FPD_ASSIGN_OR_RETURN(const std::vector<RowDigest> other_rows,
                       ReadDigests(other, interval, current_rows.size()));
  if (!other_rows.empty()) FPD_RETURN_IF_ERROR(LoadInterval(other));
  if (!other.interval || !current_log_.interval) return absl::OkStatus();
  const auto begin =
      std::ranges::lower_bound(current_rows, other.interval->first, {}, &RowDigest::time);
  const auto end = std::ranges::upper_bound(begin, current_rows.end(), other.interval->last, {},
                                            &RowDigest::time);
  OverlapComparison& comparison = other.comparison;
  if (other.interval->first == current_log_.interval->first ||
      !std::ranges::equal(std::span(begin, end), other_rows)) {
    comparison = {.is_ruled_out = true};
    return absl::OkStatus();
  }
  std::optional<TimeInterval>& common = comparison.common_interval;
  for (const RowDigest& row : other_rows) {
    if (common && row.output_hash != comparison.last_output_hash &&
        comparison.transition_hashes.size() < kMinDistinctTransitions) {
      comparison.transition_hashes.insert(3 * comparison.last_output_hash + row.output_hash);
    }
    common = {common ? common->first : row.time, row.time};
    comparison.last_output_hash = row.output_hash;
  }
  return absl::OkStatus();
}

void OverlapDetector::StartLog(std::string name) {
  if (is_comparable_ && current_log_.interval) other_logs_.push_back(std::move(current_log_));
  current_log_ = {.name = std::move(name)};
  is_comparable_ = true;
  size_t retained_row_count = 0;
  for (const Log& other : other_logs_) retained_row_count += other.last_rows.size();
  for (Log& other : other_logs_) {
    other.comparison = {};
    if (retained_row_count > kMaxRetainedRows) {
      retained_row_count -= std::exchange(other.last_rows, {}).size();
    }
  }
}

absl::Status OverlapDetector::AddRows(const storage::Block& rows) {
  if (rows.size() == 0 || !is_comparable_) return absl::OkStatus();
  std::optional<TimeInterval>& log_interval = current_log_.interval;
  const double previous_time = log_interval ? log_interval->last : kMinCalendarTime;
  std::vector<RowDigest> digests;
  for (size_t row = 0; row < rows.size(); ++row) {
    is_comparable_ = rows.times[row] > (row > 0 ? rows.times[row - 1] : previous_time);
    if (!is_comparable_) return absl::OkStatus();
    digests.push_back(ComputeDigest(rows, row));
  }
  const TimeInterval added_interval{
      log_interval ? std::nextafter(previous_time, std::numeric_limits<double>::max())
                   : digests.front().time,
      digests.back().time};
  log_interval = {log_interval.value_or(added_interval).first, added_interval.last};
  FPD_RETURN_IF_ERROR(LoadStoredLogs());
  for (Log& other : other_logs_) {
    if (other.comparison.is_ruled_out) continue;
    FPD_RETURN_IF_ERROR(CompareRows(digests, added_interval, other));
  }
  std::deque<RowDigest>& last_rows = current_log_.last_rows;
  last_rows.insert(last_rows.end(), digests.begin(), digests.end());
  while (last_rows.size() > kMaxRetainedRows) last_rows.pop_front();
  return absl::OkStatus();
}

absl::Status OverlapDetector::EndLog() const {
  if (!is_comparable_ || !current_log_.interval) return absl::OkStatus();
  for (const Log& other : other_logs_) {
    const std::optional<TimeInterval>& common = other.comparison.common_interval;
    if (!common || other.comparison.transition_hashes.size() < kMinDistinctTransitions) continue;
    if (common->first == current_log_.interval->first &&
        common->last == current_log_.interval->last) {
      return MakeFailedPreconditionError(
          "the log overlaps '{}', which has every one of its rows; leave this file out",
          other.name);
    }
    return MakeFailedPreconditionError(
        "the log overlaps '{}', which has the same rows from {} to {}; cut the rows between those "
        "two times from this file, and import the rest",
        other.name, FormatTimestamp(common->first), FormatTimestamp(common->last));
  }
  return absl::OkStatus();
}

}  // namespace fpd::service
