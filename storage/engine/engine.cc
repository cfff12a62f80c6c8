#include "storage/engine/engine.h"

#include <utility>

#include "proto/support/status.h"
#include "storage/sqlite/schema.h"

namespace fpd::storage {

absl::StatusOr<std::unique_ptr<Engine>> StartEngine(const std::string& directory,
                                                    const std::string& vfs,
                                                    std::function<void(double)> on_commit) {
  auto engine = std::make_unique<Engine>();
  FPD_ASSIGN_OR_RETURN(engine->directory, DataDirectory::Lock(directory));
  const std::string path = engine->directory->database_path();
  FPD_ASSIGN_OR_RETURN(engine->database, Database::Open(path, Database::Access::kWrite, vfs));
  Database& database = *engine->database;
  FPD_RETURN_IF_ERROR(MigrateSchema(database, path));
  // Debian's SQLite enables secure_delete by default, which would write each journal page twice.
  database.ExecuteScript(
      "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY;"
      "PRAGMA journal_size_limit = 8388608");
  if (Cursor mode = database.Query("PRAGMA journal_mode = WAL");
      mode.Next() && (mode.GetBytes(0) != "wal" || mode.Next())) {
    return MakeFailedPreconditionError("{}: the file system does not support a write-ahead log",
                                       path);
  }
  engine->journal.Recover(database);
  engine->garbage_collector.Recover(database);
  FPD_RETURN_IF_ERROR(database.TakeStatus());
  engine->readers = std::make_unique<ReaderPool>(path, vfs);
  engine->writer = std::make_unique<Writer>(database, engine->journal, engine->garbage_collector,
                                            std::move(on_commit));
  return engine;
}

}  // namespace fpd::storage
