// Queries on the `environments` table. They ignore hidden rows.
#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>
#include <vector>

#include "storage/format/ids.h"
#include "storage/format/metadata.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

// Sorted by name.
std::vector<StoredEnvironment> ReadEnvironments(Database& database);

std::optional<EnvironmentId> FindEnvironmentId(Database& database, const std::string& name);

// NOT_FOUND if the environment has been deleted.
absl::Status CheckEnvironmentExists(Database& database, EnvironmentId environment);

}  // namespace fpd::storage
