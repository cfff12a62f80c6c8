#include "storage/import.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>
#include <utility>

#include "proto/support/status.h"
#include "storage/engine/chunks.h"
#include "storage/engine/engine.h"
#include "storage/engine/environments.h"
#include "storage/engine/exclusions.h"
#include "storage/engine/source_totals.h"
#include "storage/engine/sources.h"
#include "storage/format/chunk.h"
#include "storage/format/journal_record.h"
#include "storage/format/log_digest.h"

namespace fpd::storage {

struct Import::Log {
  // The log's first `row_count` rows, where `row_count` is the length of another import.
  struct Prefix {
    std::string digest;
    int64_t row_count = 0;
  };

  std::string name;
  SourceId hidden_source = 0;  // 0 before the first write and after the commit.
  SourceTotals totals;
  LogDigest digest;
  std::vector<Prefix> prefixes;
  std::vector<Chunk> buffered_chunks;
  size_t buffered_bytes = 0;
};

Import::Import(Store& store, EnvironmentId environment, bool dry_run)
    : engine_(store.engine()),
      environment_(environment),
      dry_run_(dry_run),
      start_time_ms_(GetUnixTimeMs()) {}

Import::~Import() {
  for (const Log& log : logs_) {
    if (log.hidden_source == 0) continue;
    engine_.garbage_collector.Enqueue(GarbageCollector::Kind::kSource, log.hidden_source);
  }
}

absl::Status Import::StartLog(std::string name) {
  logs_.push_back({.name = std::move(name)});
  if (logs_.size() > 1) return absl::OkStatus();
  FPD_ASSIGN_OR_RETURN(prefix_lengths_, engine_.readers->RunRead([&](Database& database) {
    std::set<int64_t> lengths;
    for (Cursor row = database.Query("SELECT steps FROM sources WHERE environment = ? AND "
                                     "digest NOT NULL ORDER BY id DESC LIMIT 1000",
                                     environment_);
         row.Next();) {
      lengths.insert(row.GetInteger(0));
    }
    return lengths;
  }));
  return absl::OkStatus();
}

// Also saves the intermediate digest at each of `prefix_lengths_`.
void Import::UpdateDigestAndTotals(const Block& rows) {
  Log& log = logs_.back();
  for (size_t begin = 0, end = 0; begin < rows.size(); begin = end) {
    const auto next_length = prefix_lengths_.upper_bound(log.totals.step_count);
    const bool has_next_length = next_length != prefix_lengths_.end();
    end = has_next_length
              ? std::min<size_t>(rows.size(), begin + *next_length - log.totals.step_count)
              : rows.size();
    log.digest.AddRows(rows, begin, end);
    for (size_t row = begin; row < end; ++row) {
      log.totals.AddStep(rows.steps[row], rows.episodes[row]);
    }
    if (has_next_length && log.totals.step_count == *next_length) {
      log.prefixes.push_back({log.digest.GetBytes(), log.totals.step_count});
    }
  }
}

absl::Status Import::AddRows(const Block& rows) {
  UpdateDigestAndTotals(rows);
  Log& log = logs_.back();
  if (dry_run_ || rows.size() == 0) return absl::OkStatus();
  const size_t column_count = rows.states.width + rows.disturbances.width + rows.actions.width + 1;
  const size_t chunk_count = 1 + rows.size() * column_count * sizeof(double) / kChunkBytes;
  const size_t rows_per_chunk = 1 + rows.size() / chunk_count;
  for (size_t begin = 0; begin < rows.size(); begin += rows_per_chunk) {
    Block chunk_rows;
    chunk_rows.AppendRows(rows, begin, std::min(rows.size(), begin + rows_per_chunk));
    std::ranges::fill(chunk_rows.write_times_ms, start_time_ms_);
    const Chunk& chunk = log.buffered_chunks.emplace_back(EncodeChunk(chunk_rows));
    log.buffered_bytes += chunk.data.size() + Writer::kRowOverheadBytes;
    if (log.buffered_bytes + kChunkBytes / 2 >= engine_.writer->GetSliceBytes()) {
      FPD_RETURN_IF_ERROR(FlushChunks());
    }
  }
  return absl::OkStatus();
}

absl::Status Import::ExcludeRanges(const std::vector<StepRange>& ranges) {
  constexpr size_t kMaxRangesPerSlice = 256;
  if (dry_run_) return absl::OkStatus();
  for (const auto slice : std::views::chunk(ranges, kMaxRangesPerSlice)) {
    FPD_RETURN_IF_ERROR(WriteToHiddenSource([&](Database& database, SourceId source) {
      for (const StepRange& range : slice) {
        WriteExclusion(database, source, range, /*excluded=*/true);
      }
    }));
  }
  return absl::OkStatus();
}

absl::Status Import::WriteToHiddenSource(const std::function<void(Database&, SourceId)>& write) {
  FPD_RETURN_IF_ERROR(engine_.directory->CheckFreeSpace());
  SourceId source = logs_.back().hidden_source;
  FPD_RETURN_IF_ERROR(engine_.writer->RunSlice([&](Database& database) {
    FPD_RETURN_IF_ERROR(CheckEnvironmentExists(database, environment_));
    if (source == 0) {
      source = database.InsertRow("INSERT INTO sources (environment, created) VALUES (?, ?)",
                                  environment_, static_cast<double>(start_time_ms_) / 1000);
    }
    write(database, source);
    return absl::OkStatus();
  }));
  logs_.back().hidden_source = source;
  return absl::OkStatus();
}

absl::Status Import::EndLog() {
  prefix_lengths_.insert(logs_.back().totals.step_count);
  return dry_run_ ? absl::OkStatus() : FlushChunks();
}

absl::Status Import::FlushChunks() {
  const std::vector<Chunk> chunks = std::exchange(logs_.back().buffered_chunks, {});
  logs_.back().buffered_bytes = 0;
  return WriteToHiddenSource([&](Database& database, SourceId source) {
    for (const Chunk& chunk : chunks) InsertChunk(database, source, chunk);
  });
}

// Each log is a duplicate of a source, an extension of a source, or a new source. Earlier logs of
// the same import count as sources.
std::vector<Import::Outcome> Import::ResolveOutcomes(Database& database) const {
  std::map<std::string, std::string> names_by_digest;  // Of the earlier logs.
  std::map<std::string, std::string> digests_by_name;  // Of the latest log with each name.
  const auto find_name = [&](const char* sql, const std::string& digest) {
    if (names_by_digest.contains(digest)) return names_by_digest[digest];
    Cursor row = database.Query(sql, environment_, Blob{digest});
    return std::string(row.Next() ? row.GetBytes(0) : "");
  };
  std::vector<Outcome> outcomes;
  for (const Log& log : logs_) {
    const std::string digest = log.digest.GetBytes();
    Outcome& outcome = outcomes.emplace_back();
    outcome.source = find_name(
        "SELECT name FROM sources WHERE environment = ?1 AND name NOT NULL AND "
        "(digest = ?2 OR instr(earlier_digests, ?2))",
        digest);
    outcome.duplicate = !outcome.source.empty();
    if (outcome.duplicate) continue;
    for (const Log::Prefix& prefix : log.prefixes) {
      const std::string name = find_name(
          "SELECT name FROM sources WHERE environment = ? AND digest = ? AND name NOT NULL",
          prefix.digest);
      const bool is_superseded =
          digests_by_name.contains(name) && digests_by_name[name] != prefix.digest;
      if (!name.empty() && !is_superseded) {
        outcome = {.source = name, .replaced_row_count = prefix.row_count};
      }
    }
    for (int suffix = 1; outcome.source.empty(); ++suffix) {
      const std::string name = suffix == 1 ? log.name : fmt::format("{}-{}", log.name, suffix);
      if (!FindSourceId(database, environment_, name) && !digests_by_name.contains(name)) {
        outcome.source = name;
      }
    }
    names_by_digest[digest] = outcome.source;
    digests_by_name[outcome.source] = digest;
  }
  return outcomes;
}

std::optional<SourceId> Import::PublishLog(Database& database, Log& log, const Outcome& outcome) {
  constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();
  constexpr size_t kMaxEarlierDigests = 1000;
  const std::string digest = log.digest.GetBytes();
  const std::optional<SourceId> replaced = FindSourceId(database, environment_, outcome.source);
  if (replaced) {
    // The digest of the shorter log is retained, so that importing it again is a duplicate.
    database.Execute(
        "UPDATE sources SET earlier_digests = (SELECT substr(CAST(digest || "
        "earlier_digests AS BLOB), 1, ?) FROM sources WHERE id = ?) WHERE id = ?",
        kMaxEarlierDigests * digest.size(), *replaced, log.hidden_source);
    for (const StepRange& range :
         ReadExclusions(database, *replaced, {0, kUnbounded}, kUnbounded)) {
      WriteExclusion(database, log.hidden_source, range, /*excluded=*/true);
    }
    database.Execute("UPDATE sources SET name = NULL WHERE id = ?", *replaced);
  }
  log.totals.append_position = engine_.journal.AllocatePosition();
  SaveTotals(database, log.hidden_source, log.totals);
  database.Execute("UPDATE sources SET name = ?, digest = ? WHERE id = ?", outcome.source,
                   Blob{digest}, log.hidden_source);
  return replaced;
}

absl::StatusOr<std::vector<Import::Outcome>> Import::Commit() {
  if (dry_run_) {
    return engine_.readers->RunRead([&](Database& database) { return ResolveOutcomes(database); });
  }
  std::vector<Outcome> outcomes;
  std::vector<SourceId> replaced_sources;
  FPD_RETURN_IF_ERROR(engine_.writer->RunSlice([&](Database& database) {
    FPD_RETURN_IF_ERROR(CheckEnvironmentExists(database, environment_));
    outcomes = ResolveOutcomes(database);
    for (auto&& [log, outcome] : std::views::zip(logs_, outcomes)) {
      if (outcome.duplicate) continue;
      if (const auto replaced = PublishLog(database, log, outcome)) {
        replaced_sources.push_back(*replaced);
      }
    }
    return absl::OkStatus();
  }));
  if (!replaced_sources.empty()) engine_.changes.RecordRewrite(environment_);
  for (const SourceId source : replaced_sources) {
    engine_.garbage_collector.Enqueue(GarbageCollector::Kind::kSource, source);
  }
  for (auto&& [log, outcome] : std::views::zip(logs_, outcomes)) {
    if (outcome.duplicate) continue;
    engine_.changes.RecordImport(environment_, log.totals.append_position);
    log.hidden_source = 0;
  }
  return outcomes;
}

}  // namespace fpd::storage
