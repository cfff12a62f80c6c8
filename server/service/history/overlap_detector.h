// Rejects a log that repeats a time interval of another log, which learners would count twice.
//
// Two plants may share their timestamps, their setpoint program and most of their measurements. An
// overlap therefore requires that both logs have calendar times, that they agree in every row of
// their common interval, and that the outputs have many distinct transitions there. Logs with the
// same start time are left to the store, which detects duplicates and appended files.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <deque>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "server/service/spec/validated_environment.h"
#include "storage/history.h"

namespace fpd::service {

// Serves one import. Each log is compared with the stored imports, and with the last rows of the
// import's earlier logs, which are not committed yet.
class OverlapDetector {
 public:
  OverlapDetector(const storage::History& history, const ValidatedEnvironment& environment)
      : history_(history), environment_(environment) {}

  void StartLog(std::string name);
  absl::Status AddRows(const storage::Block& rows);
  // Reports an overlap. Until the end of the log, a later row could still rule it out.
  absl::Status EndLog() const;

 private:
  struct RowDigest {
    double time = 0;
    size_t output_hash = 0;
    size_t input_hash = 0;

    bool operator==(const RowDigest&) const = default;
  };

  struct TimeInterval {
    double first = 0;
    double last = 0;
  };

  // The comparison of the current log with another one, so far.
  struct OverlapComparison {
    bool is_ruled_out = false;
    std::optional<TimeInterval> common_interval;
    size_t last_output_hash = 0;         // Of the last common row.
    std::set<size_t> transition_hashes;  // Of consecutive outputs that differ.
  };

  struct Log {
    std::string name;
    std::optional<storage::Source> stored_source;
    std::optional<TimeInterval> interval;  // Read on demand for a stored log.
    std::deque<RowDigest> last_rows;       // Only for a log that is not stored.
    OverlapComparison comparison;
  };

  static RowDigest ComputeDigest(const storage::Block& rows, size_t row);
  absl::Status LoadStoredLogs();
  // Returns the rows in `interval`. It may stop once it has more than `max_row_count`.
  absl::StatusOr<std::vector<RowDigest>> ReadDigests(const Log& log, TimeInterval interval,
                                                     size_t max_row_count) const;
  absl::Status LoadInterval(Log& log) const;
  // `current_rows` are all the rows of the current log in `interval`.
  absl::Status CompareRows(std::span<const RowDigest> current_rows, TimeInterval interval,
                           Log& other) const;

  const storage::History history_;
  const ValidatedEnvironment& environment_;
  bool has_loaded_stored_logs_ = false;
  std::vector<Log> other_logs_;
  Log current_log_;
  bool is_comparable_ = true;  // The current log has increasing calendar times.
};

}  // namespace fpd::service
