// Copies whole environments from one database to another, for backup and restore.
#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "storage/engine/journal.h"
#include "storage/engine/writer.h"
#include "storage/format/ids.h"
#include "storage/format/metadata.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

class EnvironmentCopier {
 public:
  struct Destination {
    std::function<absl::Status(const Writer::Job&)> run_slice;  // Runs one slice atomically.
    std::function<int64_t()> allocate_position;                 // Called within a slice.
    std::function<size_t()> get_slice_bytes;
  };

  // The content of `origin` must not change during the copier's lifetime.
  EnvironmentCopier(Database& origin, Destination destination);

  // Verifies the checksum of every chunk. The copy is hidden until its row is given a name.
  absl::Status CopyEnvironment(const StoredEnvironment& environment);
  // The destination's ids of the copies, in order, including that of a copy that failed.
  const std::vector<EnvironmentId>& environment_ids() const { return environment_ids_; }

 private:
  void CopySource(SourceId source);
  // The first parameter of `insert_sql` is `parent_id`, which is read when the queued write runs.
  // The others are the columns of the row.
  void CopyRows(Cursor&& rows, const char* insert_sql, const int64_t& parent_id);
  void CopyRow(const Cursor& row, const char* insert_sql, const int64_t& parent_id);
  void EnqueueWrite(size_t byte_count, std::function<void(Database&)> write);
  void FlushWrites();
  bool ok() const { return status_.ok() && origin_.ok(); }

  Database& origin_;
  Journal journal_;
  const Destination destination_;
  std::vector<EnvironmentId> environment_ids_;
  SourceId source_id_ = 0;  // In the destination. The queued writes set it and read it.
  std::vector<std::function<void(Database&)>> queued_writes_;
  size_t queued_bytes_ = 0;
  absl::Status status_;
};

}  // namespace fpd::storage
