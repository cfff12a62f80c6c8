// The append-only log to which steps are first written. A commit adds one row to the `journal`
// table, for any number of sessions. The table is read only during recovery: the same records are
// also held in memory, as one "tail" per session, until compaction moves them into chunks.
//
// The const methods are thread-safe; the others require exclusive write access (see writer.h). A
// tail is removed only after its chunks are committed, so a reader that reads the tail before the
// chunks misses no step.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "storage/engine/source_totals.h"
#include "storage/format/ids.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

class Journal {
 public:
  // Compaction starts when either limit is exceeded.
  static constexpr int64_t kMaxBytes = 8 << 20;
  static constexpr size_t kMaxTailCount = 16384;

  // kIncremental compacts only full tails and what exceeds the limits; kFull empties the journal.
  enum class Compaction { kIncremental, kFull };

  // Rebuilds the tails from the table, without modifying the database.
  void Recover(Database& database);
  // Call WriteRecords in a transaction, and PublishRecords with the same records after its commit.
  void WriteRecords(Database& database, std::string_view records);
  void PublishRecords(std::string_view records);
  // Returns a position greater than `lower_bound` and than all earlier positions. It orders history
  // that bypasses the journal, such as an import.
  int64_t AllocatePosition(int64_t lower_bound = 0);

  bool NeedsCompaction(Compaction compaction) const;
  // Whether the journal has grown to twice one of its limits.
  bool HasCompactionBacklog() const;
  // In one transaction, moves about `budget_bytes` of tails into chunks, and deletes journal rows
  // that no remaining tail depends on.
  absl::Status Compact(Database& database, size_t budget_bytes, Compaction compaction);

  // Returns the encoded records of the source's tail; empty if it has no tail.
  std::string GetTailRecords(SourceId source) const;
  std::optional<SourceTotals> FindTotals(SourceId source) const;
  // Returns the totals of each session of the environment that has a tail.
  absl::flat_hash_map<SourceId, SourceTotals> ListTotals(EnvironmentId environment) const;
  // Returns the position of the environment's latest step since recovery, or 0.
  int64_t GetAppendPosition(EnvironmentId environment) const;

 private:
  struct Tail {
    EnvironmentId environment = 0;
    int64_t position = 0;  // Of the oldest journal row that the tail depends on.
    SourceTotals totals;
    std::string records;
  };

  void CreateMissingTails(Database& database, std::string_view records);
  std::set<SourceId> SelectTails(size_t budget_bytes, Compaction compaction) const;

  mutable std::mutex mutex_;  // The writer locks it only to modify the two maps.
  absl::flat_hash_map<SourceId, Tail> tails_;
  absl::flat_hash_map<EnvironmentId, int64_t> append_positions_;

  // A position is a byte offset, and is the key of a journal row. The table holds the positions in
  // [begin_position_, end_position_).
  int64_t begin_position_ = 1;
  int64_t end_position_ = 1;
  std::set<std::pair<int64_t, SourceId>> tails_by_position_;
  std::set<SourceId> full_tails_;  // Those with at least kChunkBytes of records.
};

}  // namespace fpd::storage
