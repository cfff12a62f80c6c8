// The lossless, compressed encoding of a Block in the `chunks` table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "storage/format/block.h"

namespace fpd::storage {

// The target size of a chunk before compression. A read always decodes whole chunks.
inline constexpr size_t kChunkBytes = 64 << 10;

struct Chunk {
  int64_t first_step = 0;
  int64_t last_step = 0;
  double min_time = std::numeric_limits<double>::quiet_NaN();
  double max_time = std::numeric_limits<double>::quiet_NaN();
  std::string data;  // Ends in a checksum.
};

// `block` must have at least one row.
Chunk EncodeChunk(const Block& block);

// Returns nullopt if `data` fails its checksum or is malformed.
std::optional<Block> DecodeChunk(std::string_view data);

}  // namespace fpd::storage
