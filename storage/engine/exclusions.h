// The ranges of a source's steps that are excluded from learning. Stored ranges are disjoint and
// never adjacent.
#pragma once

#include <cstdint>
#include <vector>

#include "storage/format/ids.h"
#include "storage/format/metadata.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

// Returns the first `limit` ranges that overlap `range`, in order.
std::vector<StepRange> ReadExclusions(Database& database, SourceId source, StepRange range,
                                      int64_t limit);

// Adds `range` to the excluded set or subtracts it, and merges or splits the stored ranges.
void WriteExclusion(Database& database, SourceId source, StepRange range, bool excluded);

}  // namespace fpd::storage
