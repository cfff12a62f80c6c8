#include "storage/engine/garbage_collector.h"

#include <limits>

#include "proto/support/status.h"
#include "storage/format/ids.h"

namespace fpd::storage {
namespace {

// Each of these functions deletes a bounded number of rows, and returns true if none remain.

bool CollectChunks(Database& database, SourceId source, int64_t end_step) {
  constexpr int kMaxChunksPerSlice = 4;
  return database.Execute(
             "DELETE FROM chunks WHERE rowid IN "
             "(SELECT rowid FROM chunks WHERE source = ? AND last_step < ? LIMIT ?)",
             source, end_step, kMaxChunksPerSlice) < kMaxChunksPerSlice;
}

bool CollectSource(Database& database, SourceId source) {
  if (!CollectChunks(database, source, std::numeric_limits<int64_t>::max())) return false;
  database.Execute("DELETE FROM exclusions WHERE source = ?", source);
  database.Execute("DELETE FROM sessions WHERE source = ?", source);
  database.Execute("DELETE FROM sources WHERE id = ?", source);
  return true;
}

bool CollectEnvironment(Database& database, EnvironmentId environment) {
  constexpr int kMaxSourcesPerSlice = 8;
  constexpr int kMaxIdealsPerSlice = 256;
  int source_count = 0;
  while (const auto source =
             database.QueryInteger("SELECT id FROM sources WHERE environment = ?", environment)) {
    if (!CollectSource(database, *source) || ++source_count == kMaxSourcesPerSlice) return false;
  }
  const int64_t ideal_count = database.Execute(
      "DELETE FROM ideals WHERE rowid IN (SELECT rowid FROM ideals WHERE environment = ? LIMIT ?)",
      environment, kMaxIdealsPerSlice);
  if (ideal_count == kMaxIdealsPerSlice) return false;
  database.Execute("DELETE FROM environments WHERE id = ?", environment);
  return true;
}

bool CollectObject(Database& database, GarbageCollector::Kind kind, int64_t id) {
  if (kind == GarbageCollector::Kind::kEnvironment) return CollectEnvironment(database, id);
  if (kind == GarbageCollector::Kind::kSource) return CollectSource(database, id);
  const auto first_step = database.QueryInteger("SELECT first_step FROM sources WHERE id = ?", id);
  return CollectChunks(database, id, first_step.value_or(0));
}

}  // namespace

void GarbageCollector::Recover(Database& database) {
  const auto enqueue_all = [&](Kind kind, const char* sql) {
    for (Cursor row = database.Query(sql); row.Next();) Enqueue(kind, row.GetInteger(0));
  };
  enqueue_all(Kind::kEnvironment, "SELECT id FROM environments WHERE name IS NULL");
  enqueue_all(Kind::kSource, "SELECT id FROM sources WHERE name IS NULL");
  enqueue_all(Kind::kPrunedSteps,
              "SELECT id FROM sources WHERE first_step > 0 AND EXISTS "
              "(SELECT 1 FROM chunks WHERE source = id AND last_step < sources.first_step)");
}

void GarbageCollector::Enqueue(Kind kind, int64_t id) {
  const std::lock_guard lock(mutex_);
  queue_.emplace_back(kind, id);
}

bool GarbageCollector::IsIdle() const {
  const std::lock_guard lock(mutex_);
  return queue_.empty();
}

absl::Status GarbageCollector::CollectSlice(Database& database) {
  std::unique_lock lock(mutex_);
  const auto [kind, id] = queue_.front();
  lock.unlock();
  bool is_complete = false;
  FPD_RETURN_IF_ERROR(database.RunTransaction([&] {
    is_complete = CollectObject(database, kind, id);
    database.Execute("PRAGMA incremental_vacuum(64)");
    is_complete = is_complete && database.QueryInteger("PRAGMA freelist_count") == 0;
    return absl::OkStatus();
  }));
  lock.lock();
  if (is_complete) queue_.pop_front();
  return absl::OkStatus();
}

}  // namespace fpd::storage
