#include "storage/sqlite/schema.h"

#include <array>

#include "proto/support/status.h"

namespace fpd::storage {
namespace {

constexpr int64_t kApplicationId = 0x66706400;  // "fpd"

// A database of up to this size has every page checked at startup. In a larger one that would delay
// a restart, so corruption is detected by checksums when the data is read.
constexpr int64_t kMaxCheckedPageCount = 16384;

// A NULL name hides a row: it is either incomplete or awaiting garbage collection.
constexpr std::array kMigrations = {R"sql(
CREATE TABLE environments (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT UNIQUE,
  message BLOB NOT NULL
) STRICT;

CREATE TABLE ideals (
  environment INTEGER NOT NULL,
  name TEXT NOT NULL,
  version INTEGER NOT NULL,
  message BLOB NOT NULL,
  PRIMARY KEY (environment, name, version)
) STRICT;

CREATE TABLE sources (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  environment INTEGER NOT NULL,
  name TEXT,
  created REAL NOT NULL,
  digest BLOB,
  earlier_digests BLOB NOT NULL DEFAULT x'',
  steps INTEGER NOT NULL DEFAULT 0,
  episodes INTEGER NOT NULL DEFAULT 0,
  next_step INTEGER NOT NULL DEFAULT 0,
  last_episode INTEGER NOT NULL DEFAULT 0,
  changed INTEGER NOT NULL DEFAULT 0,
  first_step INTEGER NOT NULL DEFAULT 0,
  pruned_steps INTEGER NOT NULL DEFAULT 0,
  pruned_episodes INTEGER NOT NULL DEFAULT 0,
  UNIQUE (environment, name)
) STRICT;
CREATE INDEX sources_by_change ON sources (environment, changed);
CREATE INDEX sources_by_digest ON sources (environment, digest) WHERE digest IS NOT NULL;

CREATE TABLE sessions (
  source INTEGER PRIMARY KEY,
  open_ideal TEXT,
  message BLOB NOT NULL,
  checkpoint BLOB NOT NULL
) STRICT;

CREATE TABLE chunks (
  source INTEGER NOT NULL,
  first_step INTEGER NOT NULL,
  last_step INTEGER NOT NULL,
  min_time REAL,
  max_time REAL,
  data BLOB NOT NULL,
  PRIMARY KEY (source, last_step)
) STRICT;

-- The key's columns come first, or SQLite 3.40's integrity check reports NULLs that are not there.
CREATE TABLE exclusions (
  source INTEGER NOT NULL,
  last_step INTEGER NOT NULL,
  first_step INTEGER NOT NULL,
  PRIMARY KEY (source, last_step)
) STRICT, WITHOUT ROWID;

CREATE TABLE journal (
  position INTEGER PRIMARY KEY,
  checksum INTEGER NOT NULL,
  records BLOB NOT NULL
) STRICT;

CREATE TABLE probe (filler BLOB) STRICT;
)sql"};

absl::Status CheckIntegrity(Database& database, const std::string& name) {
  const bool is_small = database.QueryInteger("PRAGMA page_count") <= kMaxCheckedPageCount;
  Cursor row =
      database.Query(is_small ? "PRAGMA quick_check(1)" : "PRAGMA quick_check(environments)");
  if (!row.Next() || row.GetBytes(0) == "ok") return absl::OkStatus();
  const std::string_view report = row.GetBytes(0).substr(row.GetBytes(0).rfind('\n') + 1);
  // quick_check reports an I/O error as a result row, not as an error code.
  for (const std::string_view pattern : {"Failed to read", "failed to get", "unable to get"}) {
    if (report.contains(pattern)) {
      return MakeUnavailableError("{} is corrupt, or reading it failed: {}", name, report);
    }
  }
  database.ReportCorruption(report);
  return absl::OkStatus();
}

}  // namespace

std::span<const char* const> GetMigrations() { return kMigrations; }

absl::Status MigrateSchema(Database& database, const std::string& name,
                           std::span<const char* const> migrations) {
  const int64_t version = database.QueryInteger("PRAGMA user_version").value_or(0);
  const bool is_fpd_database =
      database.QueryInteger("PRAGMA application_id") == kApplicationId && version > 0;
  const bool is_empty = version == 0 && !database.QueryInteger("SELECT 1 FROM sqlite_schema");
  FPD_RETURN_IF_ERROR(database.TakeStatus());
  if (!is_fpd_database && !is_empty)
    return MakeFailedPreconditionError("{} is not an fpd database", name);
  if (version > std::ssize(migrations)) {
    return MakeFailedPreconditionError(
        "{} has a newer schema (version {}) than this server supports (version {}): upgrade fpd",
        name, version, migrations.size());
  }
  if (is_empty) {
    database.ExecuteScript("PRAGMA auto_vacuum = INCREMENTAL");
  } else {
    FPD_RETURN_IF_ERROR(database.TakeStatus(CheckIntegrity(database, name)));
  }
  FPD_RETURN_IF_ERROR(database.TakeStatus());
  if (version == std::ssize(migrations)) return absl::OkStatus();
  return database.RunTransaction([&] {
    for (const char* script : migrations.subspan(version)) database.ExecuteScript(script);
    database.ExecuteScript(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                       kApplicationId, migrations.size()));
    return absl::OkStatus();
  });
}

}  // namespace fpd::storage
