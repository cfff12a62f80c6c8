#include "storage/engine/sources.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "storage/engine/chunks.h"
#include "storage/format/journal_record.h"

namespace fpd::storage {

std::optional<SourceId> FindSourceId(Database& database, EnvironmentId environment,
                                     const std::string& name) {
  return database.QueryInteger("SELECT id FROM sources WHERE environment = ? AND name = ?",
                               environment, name);
}

std::optional<Source> ReadSource(Database& database, const Journal& journal, SourceId id) {
  const SourceTotals tail_totals = journal.FindTotals(id).value_or(SourceTotals());
  Cursor row = database.Query(
      "SELECT name, digest IS NULL, created, max(steps, ?2) - pruned_steps, "
      "max(episodes, ?3) - pruned_episodes, first_step, max(next_step, ?4) "
      "FROM sources WHERE id = ?1 AND name NOT NULL",
      id, tail_totals.step_count, tail_totals.episode_count, tail_totals.next_step);
  if (!row.Next()) return std::nullopt;
  return Source{.id = id,
                .name = std::string(row.GetBytes(0)),
                .is_session = row.GetInteger(1) != 0,
                .created = row.GetReal(2),
                .step_count = row.GetInteger(3),
                .episode_count = row.GetInteger(4),
                .first_step = row.GetInteger(5),
                .next_step = row.GetInteger(6)};
}

Block ReadTail(const Journal& journal, SourceId id, int64_t first_step) {
  const std::string records = journal.GetTailRecords(id);
  Block block;
  for (std::string_view remaining = records; !remaining.empty();) {
    const RecordView record = ConsumeRecord(remaining);
    if (record.step >= first_step) AppendRecordRow(record, block);
  }
  return block;
}

Block ReadSourceRows(Database& database, const Journal& journal, SourceId id, int64_t first_step,
                     size_t limit, Previews previews) {
  Block tail = ReadTail(journal, id, first_step);
  Block rows;
  const auto append_block = [&](Block block) {
    if (previews == Previews::kOmit) std::ranges::fill(block.preview_ends, 0);
    if (!rows.IsCompatible(block)) {
      database.ReportCorruption("the chunks of a source have different signal counts");
      return;
    }
    const size_t begin = block.FindRow(rows.size() == 0 ? first_step : rows.steps.back() + 1);
    rows.AppendRows(block, begin, begin + std::min(block.size() - begin, limit - rows.size()));
  };
  // This cursor holds a snapshot open, which isolates the next query from garbage collection.
  Cursor source =
      database.Query("SELECT first_step FROM sources WHERE id = ? AND name NOT NULL", id);
  if (!source.Next()) return rows;
  first_step = std::max(first_step, source.GetInteger(0));
  for (Cursor row = database.Query(
           "SELECT data FROM chunks WHERE source = ? AND last_step >= ? ORDER BY last_step", id,
           first_step);
       rows.size() < limit && row.Next();) {
    append_block(DecodeStoredChunk(database, row.GetBytes(0)));
  }
  append_block(std::move(tail));
  return rows;
}

}  // namespace fpd::storage
