#include "storage/engine/journal.h"

#include <algorithm>

#include "proto/support/status.h"
#include "storage/engine/chunks.h"
#include "storage/format/bytes.h"
#include "storage/format/chunk.h"
#include "storage/format/journal_record.h"

namespace fpd::storage {
namespace {

// The fixed cost of compacting one tail, as an equivalent number of record bytes.
constexpr size_t kTailOverheadBytes = 2048;

int64_t ComputeRowChecksum(std::string_view records) {
  return static_cast<int64_t>(ComputeChecksum(records));
}

}  // namespace

void Journal::Recover(Database& database) {
  bool is_empty = true;
  for (Cursor row = database.Query("SELECT position, checksum, records FROM journal ORDER BY 1");
       row.Next();) {
    const std::string_view records = row.GetBytes(2);
    if (ComputeRowChecksum(records) != row.GetInteger(1)) {
      database.ReportCorruption(
          fmt::format("the journal fails its checksum at position {}", row.GetInteger(0)));
      return;
    }
    end_position_ = row.GetInteger(0);
    if (std::exchange(is_empty, false)) begin_position_ = end_position_;
    CreateMissingTails(database, records);
    PublishRecords(records);
  }
  AllocatePosition(database.QueryInteger("SELECT max(changed) FROM sources").value_or(0));
  if (is_empty) begin_position_ = end_position_;
}

void Journal::WriteRecords(Database& database, std::string_view records) {
  if (records.empty()) return;
  CreateMissingTails(database, records);
  database.Execute("INSERT OR REPLACE INTO journal VALUES (?, ?, ?)", end_position_,
                   ComputeRowChecksum(records), Blob{records});
}

// A deleted session gets no tail, so PublishRecords discards its records.
void Journal::CreateMissingTails(Database& database, std::string_view records) {
  while (!records.empty()) {
    const SourceId source = ConsumeRecord(records).source;
    if (tails_.contains(source)) continue;
    Cursor row = database.Query(
        "SELECT environment, steps, episodes, next_step, last_episode, changed FROM sources "
        "WHERE id = ?",
        source);
    if (!row.Next()) continue;
    tails_by_position_.emplace(end_position_, source);
    const std::lock_guard lock(mutex_);
    tails_[source] = {.environment = row.GetInteger(0),
                      .position = end_position_,
                      .totals = {.step_count = row.GetInteger(1),
                                 .episode_count = row.GetInteger(2),
                                 .next_step = row.GetInteger(3),
                                 .last_episode = row.GetInteger(4),
                                 .append_position = row.GetInteger(5)}};
  }
}

void Journal::PublishRecords(std::string_view records) {
  const int64_t position = std::exchange(end_position_, end_position_ + std::ssize(records));
  const std::lock_guard lock(mutex_);
  while (!records.empty()) {
    const RecordView record = ConsumeRecord(records);
    const auto entry = tails_.find(record.source);
    // During recovery, a row may also hold steps that are already in chunks.
    if (entry == tails_.end() || record.step < entry->second.totals.next_step) continue;
    Tail& tail = entry->second;
    tail.records.append(record.bytes);
    tail.totals.AddStep(record.step, record.episode);
    tail.totals.append_position = append_positions_[tail.environment] = position;
    if (tail.records.size() >= kChunkBytes) full_tails_.insert(record.source);
  }
}

int64_t Journal::AllocatePosition(int64_t lower_bound) {
  end_position_ = std::max(end_position_, lower_bound) + 1;
  return end_position_++;
}

bool Journal::NeedsCompaction(Compaction compaction) const {
  if (compaction == Compaction::kFull) return begin_position_ < end_position_ || !tails_.empty();
  const int64_t live_position =
      tails_by_position_.empty() ? end_position_ : tails_by_position_.begin()->first;
  return !full_tails_.empty() || tails_.size() > kMaxTailCount ||
         end_position_ - live_position > kMaxBytes ||
         live_position - begin_position_ > static_cast<int64_t>(kChunkBytes);
}

bool Journal::HasCompactionBacklog() const {
  return end_position_ - begin_position_ > 2 * kMaxBytes || tails_.size() > 2 * kMaxTailCount;
}

// Selects the oldest tails while a limit is exceeded, and then the full ones.
std::set<SourceId> Journal::SelectTails(size_t budget_bytes, Compaction compaction) const {
  std::set<SourceId> selected;
  size_t selected_bytes = 0;
  const auto select_tail = [&](SourceId source) {
    if (selected.insert(source).second) {
      selected_bytes += tails_.at(source).records.size() + kTailOverheadBytes;
    }
  };
  for (const auto& [position, source] : tails_by_position_) {
    const bool is_required = compaction == Compaction::kFull ||
                             end_position_ - position > kMaxBytes ||
                             tails_.size() - selected.size() > kMaxTailCount;
    if (selected_bytes >= budget_bytes || !is_required) break;
    select_tail(source);
  }
  for (const SourceId source : full_tails_) {
    if (selected_bytes >= budget_bytes) break;
    select_tail(source);
  }
  return selected;
}

absl::Status Journal::Compact(Database& database, size_t budget_bytes, Compaction compaction) {
  const std::set<SourceId> selected = SelectTails(budget_bytes, compaction);
  const auto oldest_remaining = std::ranges::find_if(
      tails_by_position_, [&](const auto& entry) { return !selected.contains(entry.second); });
  const int64_t live_position =
      oldest_remaining == tails_by_position_.end() ? end_position_ : oldest_remaining->first;
  int64_t new_begin_position = 0;
  FPD_RETURN_IF_ERROR(database.RunTransaction([&] {
    for (const SourceId source : selected) {
      if (!database.QueryInteger("SELECT 1 FROM sources WHERE id = ?", source)) continue;
      const Tail& tail = tails_.at(source);
      SaveTotals(database, source, tail.totals);
      InsertRecordsAsChunks(database, source, tail.records);
    }
    database.Execute("DELETE FROM journal WHERE position < ?",
                     std::min<int64_t>(live_position, begin_position_ + 2 * budget_bytes));
    new_begin_position = database.QueryInteger("SELECT position FROM journal ORDER BY 1 LIMIT 1")
                             .value_or(end_position_);
    return absl::OkStatus();
  }));
  begin_position_ = new_begin_position;
  const std::lock_guard lock(mutex_);
  for (const SourceId source : selected) {
    tails_by_position_.erase({tails_.at(source).position, source});
    full_tails_.erase(source);
    tails_.erase(source);
  }
  return absl::OkStatus();
}

std::string Journal::GetTailRecords(SourceId source) const {
  const std::lock_guard lock(mutex_);
  const auto entry = tails_.find(source);
  return entry == tails_.end() ? std::string() : entry->second.records;
}

std::optional<SourceTotals> Journal::FindTotals(SourceId source) const {
  const std::lock_guard lock(mutex_);
  const auto entry = tails_.find(source);
  return entry == tails_.end() ? std::nullopt : std::optional(entry->second.totals);
}

absl::flat_hash_map<SourceId, SourceTotals> Journal::ListTotals(EnvironmentId environment) const {
  absl::flat_hash_map<SourceId, SourceTotals> totals;
  const std::lock_guard lock(mutex_);
  for (const auto& [source, tail] : tails_) {
    if (tail.environment == environment) totals.emplace(source, tail.totals);
  }
  return totals;
}

int64_t Journal::GetAppendPosition(EnvironmentId environment) const {
  const std::lock_guard lock(mutex_);
  const auto entry = append_positions_.find(environment);
  return entry == append_positions_.end() ? 0 : entry->second;
}

}  // namespace fpd::storage
