#include "storage/engine/chunks.h"

#include <optional>
#include <utility>

#include "storage/format/bytes.h"
#include "storage/format/journal_record.h"

namespace fpd::storage {
namespace {

// A chunk that is smaller than a database page wastes space, so new records are merged into it.
constexpr int64_t kMinChunkBytes = 4096;

// Removes and returns the source's last chunk if it is small, and otherwise returns an empty block.
// A corrupt chunk stays in place for readers to report, so that it does not block new steps.
Block RemoveSmallLastChunk(Database& database, SourceId source) {
  Block block;
  for (Cursor row =
           database.Query("SELECT data FROM chunks WHERE source = ?1 AND length(data) < ?2 AND "
                          "last_step = (SELECT max(last_step) FROM chunks WHERE source = ?1)",
                          source, kMinChunkBytes);
       row.Next();) {
    block = DecodeChunk(row.GetBytes(0)).value_or(Block());
  }
  // Constant rows compress to almost nothing, so the decoded size must be bounded too.
  if (!block.is_session() || block.states.values.size() * sizeof(double) > kChunkBytes) return {};
  database.Execute("DELETE FROM chunks WHERE source = ? AND last_step = ?", source,
                   block.steps.back());
  return block;
}

}  // namespace

Block DecodeStoredChunk(Database& database, std::string_view data) {
  if (std::optional<Block> block = DecodeChunk(data)) return *std::move(block);
  database.ReportCorruption("a chunk of history fails its checksum or is malformed");
  return {};
}

void VerifyStoredChunk(Database& database, std::string_view data) {
  if (!VerifyChecksum(data)) database.ReportCorruption("a chunk of history fails its checksum");
}

void InsertChunk(Database& database, SourceId source, const Chunk& chunk) {
  database.Execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", source, chunk.first_step,
                   chunk.last_step, chunk.min_time, chunk.max_time, Blob{chunk.data});
}

void InsertRecordsAsChunks(Database& database, SourceId source, std::string_view records) {
  while (!records.empty()) {
    Block block = RemoveSmallLastChunk(database, source);
    const size_t remaining_bytes =
        records.size() < 2 * kChunkBytes ? 0 : records.size() - kChunkBytes;
    while (records.size() > remaining_bytes) AppendRecordRow(ConsumeRecord(records), block);
    InsertChunk(database, source, EncodeChunk(block));
  }
}

}  // namespace fpd::storage
