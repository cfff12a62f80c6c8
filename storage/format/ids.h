// The integer types that identify stored objects and queued writes.
#pragma once

#include <cstdint>

namespace fpd::storage {

// Database row ids. They are never reused, even after a deletion.
using EnvironmentId = int64_t;
using SourceId = int64_t;

// Numbers the queued writes. Once a write is durable, so is every write of the same generation
// with a smaller sequence number.
using SequenceNumber = uint64_t;

}  // namespace fpd::storage
