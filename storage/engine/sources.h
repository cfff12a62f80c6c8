// Reads a source, whose steps are divided between the chunks and the journal's tail.
//
// The tail must be read before the database snapshot begins (see journal.h), so call ReadSource and
// ReadSourceRows with no other query open on the connection.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "storage/engine/journal.h"
#include "storage/format/block.h"
#include "storage/format/ids.h"
#include "storage/format/metadata.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

std::optional<SourceId> FindSourceId(Database& database, EnvironmentId environment,
                                     const std::string& name);

std::optional<Source> ReadSource(Database& database, const Journal& journal, SourceId id);

// Previews can be far larger than the rest of a row, and are needed only to resume a session.
enum class Previews { kOmit, kInclude };

// Returns up to `limit` rows with step numbers of at least `first_step`.
Block ReadSourceRows(Database& database, const Journal& journal, SourceId id, int64_t first_step,
                     size_t limit, Previews previews);

// Returns the rows of the source's tail with step numbers of at least `first_step`.
Block ReadTail(const Journal& journal, SourceId id, int64_t first_step);

}  // namespace fpd::storage
