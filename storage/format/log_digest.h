// The content hash by which duplicate imports are detected.
#pragma once

#include <xxhash.h>

#include <array>
#include <cstddef>
#include <memory>
#include <string>

#include "storage/format/block.h"

namespace fpd::storage {

// An incremental hash of a log's episodes, states, disturbances and actions. Each of the four is
// hashed separately, so the result does not depend on how the rows are divided into blocks.
class LogDigest {
 public:
  LogDigest();

  // Adds rows [begin, end).
  void AddRows(const Block& rows, size_t begin, size_t end);
  // Returns the digest of the rows added so far: four 128-bit XXH3 hashes.
  std::string GetBytes() const;

 private:
  std::array<std::shared_ptr<XXH3_state_t>, 4> hash_states_;
};

}  // namespace fpd::storage
