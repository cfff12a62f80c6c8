// The database schema and its migrations.
#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>

#include "storage/sqlite/database.h"

namespace fpd::storage {

// Script i migrates a database from version i to version i + 1. Released scripts never change.
std::span<const char* const> GetMigrations();

// Migrates an empty or older database to the latest version, in one transaction. It fails without
// modifying a database that is newer, is corrupt or belongs to another application. `name`
// identifies the database in error messages.
absl::Status MigrateSchema(Database& database, const std::string& name,
                           std::span<const char* const> migrations = GetMigrations());

}  // namespace fpd::storage
