// Operations on the `chunks` table.
#pragma once

#include <string_view>

#include "storage/format/block.h"
#include "storage/format/chunk.h"
#include "storage/format/ids.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

// If `data` is invalid, this reports corruption to `database` and returns an empty block.
Block DecodeStoredChunk(Database& database, std::string_view data);

// Reports corruption to `database` if `data` fails its checksum. It does not decode the chunk.
void VerifyStoredChunk(Database& database, std::string_view data);

void InsertChunk(Database& database, SourceId source, const Chunk& chunk);

// Encodes a session's journal records as chunks, and appends them to its stored chunks.
void InsertRecordsAsChunks(Database& database, SourceId source, std::string_view records);

}  // namespace fpd::storage
