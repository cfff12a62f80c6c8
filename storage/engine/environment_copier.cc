#include "storage/engine/environment_copier.h"

#include <string>
#include <utility>

#include "proto/support/status.h"
#include "storage/engine/chunks.h"
#include "storage/engine/source_totals.h"
#include "storage/format/chunk.h"

namespace fpd::storage {

EnvironmentCopier::EnvironmentCopier(Database& origin, Destination destination)
    : origin_(origin), destination_(std::move(destination)) {
  journal_.Recover(origin_);
}

absl::Status EnvironmentCopier::CopyEnvironment(const StoredEnvironment& environment) {
  EnvironmentId id = 0;
  FPD_RETURN_IF_ERROR(destination_.run_slice([&](Database& database) {
    id = database.InsertRow("INSERT INTO environments (message) VALUES (?)",
                            Blob{environment.environment.SerializeAsString()});
    return absl::OkStatus();
  }));
  environment_ids_.push_back(id);
  CopyRows(origin_.Query("SELECT name, version, message FROM ideals WHERE environment = ?",
                         environment.id),
           "INSERT INTO ideals VALUES (?, ?, ?, ?)", environment_ids_.back());
  for (Cursor row = origin_.Query(
           "SELECT id FROM sources WHERE environment = ? AND name NOT NULL ORDER BY changed",
           environment.id);
       ok() && row.Next();) {
    CopySource(row.GetInteger(0));
  }
  FlushWrites();
  return origin_.TakeStatus(status_);
}

void EnvironmentCopier::CopySource(SourceId source) {
  Cursor source_row = origin_.Query(
      "SELECT name, created, digest, earlier_digests, steps, episodes, next_step, last_episode, "
      "first_step, pruned_steps, pruned_episodes FROM sources WHERE id = ?",
      source);
  if (!source_row.Next()) return;
  EnqueueWrite(0, [this, values = source_row.CopyRow()](Database& database) {
    source_id_ = database.InsertRow(
        "INSERT INTO sources (environment, name, created, digest, earlier_digests, steps, "
        "episodes, next_step, last_episode, first_step, pruned_steps, pruned_episodes) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        environment_ids_.back(), values);
  });
  CopyRows(origin_.Query("SELECT open_ideal, message, checkpoint FROM sessions WHERE source = ?",
                         source),
           "INSERT INTO sessions VALUES (?, ?, ?, ?)", source_id_);
  CopyRows(origin_.Query("SELECT last_step, first_step FROM exclusions WHERE source = ?", source),
           "INSERT INTO exclusions VALUES (?, ?, ?)", source_id_);
  for (Cursor row = origin_.Query(
           "SELECT first_step, last_step, min_time, max_time, data FROM chunks WHERE source = ?1 "
           "AND last_step >= (SELECT first_step FROM sources WHERE id = ?1) ORDER BY last_step",
           source);
       ok() && row.Next();) {
    VerifyStoredChunk(origin_, row.GetBytes(4));
    CopyRow(row, "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", source_id_);
  }
  std::string tail = journal_.GetTailRecords(source);
  const size_t tail_bytes = tail.size();
  EnqueueWrite(tail_bytes, [this, tail = std::move(tail),
                            totals = journal_.FindTotals(source)](Database& database) {
    InsertRecordsAsChunks(database, source_id_, tail);
    if (totals) SaveTotals(database, source_id_, *totals);
    database.Execute("UPDATE sources SET changed = iif(steps > 0, ?, 0) WHERE id = ?",
                     destination_.allocate_position(), source_id_);
  });
}

void EnvironmentCopier::CopyRows(Cursor&& rows, const char* insert_sql, const int64_t& parent_id) {
  while (ok() && rows.Next()) CopyRow(rows, insert_sql, parent_id);
}

void EnvironmentCopier::CopyRow(const Cursor& row, const char* insert_sql,
                                const int64_t& parent_id) {
  RowValues values = row.CopyRow();
  EnqueueWrite(row.EstimateRowSize(),
               [insert_sql, &parent_id, values = std::move(values)](Database& database) {
                 database.Execute(insert_sql, parent_id, values);
               });
}

void EnvironmentCopier::EnqueueWrite(size_t byte_count, std::function<void(Database&)> write) {
  queued_writes_.push_back(std::move(write));
  queued_bytes_ += byte_count + Writer::kRowOverheadBytes;
  if (queued_bytes_ + kChunkBytes / 2 >= destination_.get_slice_bytes()) FlushWrites();
}

void EnvironmentCopier::FlushWrites() {
  if (ok()) {
    status_ = destination_.run_slice([&](Database& database) {
      for (const auto& write : queued_writes_) write(database);
      return absl::OkStatus();
    });
  }
  queued_writes_.clear();
  queued_bytes_ = 0;
}

}  // namespace fpd::storage
