// Adds logs to an environment's history atomically. Rows are written to hidden sources in short
// background transactions, so that steps are not delayed; a final transaction makes them visible.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/format/block.h"
#include "storage/format/ids.h"
#include "storage/format/metadata.h"
#include "storage/store.h"

namespace fpd::storage {

class Database;

// Not thread-safe. The destructor deletes all uncommitted rows.
class Import {
 public:
  struct Outcome {
    std::string source;
    bool duplicate = false;  // `source` already had the same signals and episodes.
    // Nonzero if `source` held this many of the log's first rows. The log then replaces it.
    int64_t replaced_row_count = 0;
  };

  // A dry run writes nothing, and gives the same outcomes.
  Import(Store& store, EnvironmentId environment, bool dry_run);
  Import(const Import&) = delete;
  ~Import();

  // If a source called `name` exists, the new source's name gets a numeric suffix.
  absl::Status StartLog(std::string name);
  // Step numbers must increase. `write_times_ms` is replaced by the start time of the import.
  absl::Status AddRows(const Block& rows);
  absl::Status ExcludeRanges(const std::vector<StepRange>& ranges);
  absl::Status EndLog();
  // Returns one outcome per log.
  absl::StatusOr<std::vector<Outcome>> Commit();

 private:
  struct Log;

  void UpdateDigestAndTotals(const Block& rows);
  absl::Status WriteToHiddenSource(const std::function<void(Database&, SourceId)>& write);
  absl::Status FlushChunks();
  std::vector<Outcome> ResolveOutcomes(Database& database) const;
  // Makes the log's source visible. Returns the source that it replaces, if any.
  std::optional<SourceId> PublishLog(Database& database, Log& log, const Outcome& outcome);

  Engine& engine_;
  const EnvironmentId environment_;
  const bool dry_run_;
  const int64_t start_time_ms_;  // Since the Unix epoch.
  std::vector<Log> logs_;
  // The row counts of the imports that could be a prefix of the current log.
  std::set<int64_t> prefix_lengths_;
};

}  // namespace fpd::storage
