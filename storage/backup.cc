#include "storage/backup.h"

#include <absl/strings/str_replace.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <ranges>
#include <system_error>

#include "proto/support/status.h"
#include "storage/engine/engine.h"
#include "storage/engine/environment_copier.h"
#include "storage/engine/environments.h"
#include "storage/sqlite/schema.h"

namespace fpd::storage {
namespace {

constexpr size_t kBackupPartBytes = 256 << 10;

// A database file that the destructor removes. It is never synced, because it is not needed after
// a crash.
class TemporaryDatabase {
 public:
  explicit TemporaryDatabase(DataDirectory& directory) : path_(directory.MakeTemporaryPath()) {}
  TemporaryDatabase(const TemporaryDatabase&) = delete;
  ~TemporaryDatabase() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  const std::string& path() const { return path_; }

  absl::StatusOr<std::unique_ptr<Database>> OpenConnection() const {
    FPD_ASSIGN_OR_RETURN(auto database, Database::Open(path_, Database::Access::kWrite, ""));
    database->ExecuteScript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF");
    FPD_RETURN_IF_ERROR(MigrateSchema(*database, path_));
    return database;
  }

 private:
  std::string path_;
};

// An empty `name` selects all environments. `database_label` is used in the error message.
absl::StatusOr<std::vector<StoredEnvironment>> SelectEnvironments(Database& database,
                                                                  const std::string& name,
                                                                  std::string_view database_label) {
  std::vector<StoredEnvironment> environments = ReadEnvironments(database);
  FPD_RETURN_IF_ERROR(database.TakeStatus());
  if (name.empty()) return environments;
  std::erase_if(environments,
                [&](const auto& stored) { return stored.environment.name() != name; });
  if (environments.empty()) {
    return MakeNotFoundError("{} has no environment '{}'", database_label, name);
  }
  return environments;
}

absl::Status CheckNamesUnused(Database& database,
                              const std::vector<StoredEnvironment>& environments) {
  for (const auto& [id, environment] : environments) {
    if (FindEnvironmentId(database, environment.name())) {
      return MakeAlreadyExistsError(
          "there is already an environment '{}'; delete it, or restore only others",
          environment.name());
    }
  }
  return absl::OkStatus();
}

// Copies the environments to hidden rows, and then makes all of them visible in one slice.
absl::Status CopyAndPublish(const std::vector<StoredEnvironment>& environments,
                            EnvironmentCopier& copier,
                            const EnvironmentCopier::Destination& destination) {
  for (const StoredEnvironment& stored : environments) {
    FPD_RETURN_IF_ERROR(copier.CopyEnvironment(stored));
  }
  return destination.run_slice([&](Database& database) {
    FPD_RETURN_IF_ERROR(CheckNamesUnused(database, environments));
    for (const auto& [stored, id] : std::views::zip(environments, copier.environment_ids())) {
      database.Execute("UPDATE environments SET name = ? WHERE id = ?", stored.environment.name(),
                       id);
    }
    return absl::OkStatus();
  });
}

absl::Status WriteSnapshot(Engine& engine, const std::string& environment,
                           const TemporaryDatabase& file) {
  FPD_ASSIGN_OR_RETURN(const std::unique_ptr<Database> origin, engine.readers->AcquireConnection());
  FPD_ASSIGN_OR_RETURN(const std::unique_ptr<Database> snapshot, file.OpenConnection());
  const auto run_slice = [&](const Writer::Job& job) {
    FPD_RETURN_IF_ERROR(engine.directory->CheckFreeSpace());
    engine.writer->ThrottleBackgroundWork();
    return snapshot->TakeStatus(job(*snapshot));
  };
  int64_t position = 0;
  const EnvironmentCopier::Destination destination{
      .run_slice = run_slice,
      .allocate_position = [&] { return ++position; },
      .get_slice_bytes = [] { return kBackupPartBytes; }};
  return origin->RunTransaction([&] {
    FPD_ASSIGN_OR_RETURN(const auto environments,
                         SelectEnvironments(*origin, environment, "the server"));
    EnvironmentCopier copier(*origin, destination);
    return snapshot->RunTransaction(
        [&] { return CopyAndPublish(environments, copier, destination); });
  });
}

absl::Status ReceiveBackup(const DataDirectory& directory, const RestoreOptions& options,
                           const TemporaryDatabase& file) {
  std::ofstream output(file.path(), std::ios::binary);
  while (output) {
    FPD_ASSIGN_OR_RETURN(const std::string part, options.receive());
    if (part.empty()) break;
    FPD_RETURN_IF_ERROR(directory.CheckFreeSpace());
    output << part;
  }
  const std::streamoff size = output.tellp();
  output.close();
  if (!output) return MakeUnavailableError("the server could not write the backup to its disk");
  // SQLite would treat a tiny file as an empty database, and pad a partial page with zeros.
  constexpr std::streamoff kMinPageBytes = 512;
  if (size > 0 && size % kMinPageBytes == 0) return absl::OkStatus();
  return MakeInvalidArgumentError(
      "the backup is truncated or is not a database: its size, {} bytes, is not a positive "
      "multiple of {}",
      size, kMinPageBytes);
}

absl::StatusOr<std::vector<std::string>> RestoreFromFile(Engine& engine,
                                                         const RestoreOptions& options,
                                                         const TemporaryDatabase& file) {
  FPD_ASSIGN_OR_RETURN(const std::unique_ptr<Database> origin, file.OpenConnection());
  FPD_ASSIGN_OR_RETURN(const auto environments,
                       SelectEnvironments(*origin, options.environment, "the backup"));
  std::vector<std::string> names;
  for (const auto& [id, environment] : environments) {
    if (options.check) FPD_RETURN_IF_ERROR(options.check(environment));
    names.push_back(environment.name());
  }
  FPD_RETURN_IF_ERROR(engine.writer->RunJob(
      [&](Database& database) { return CheckNamesUnused(database, environments); }));
  const auto run_slice = [&](const Writer::Job& job) {
    FPD_RETURN_IF_ERROR(engine.directory->CheckFreeSpace());
    return engine.writer->RunSlice(job);
  };
  const EnvironmentCopier::Destination destination{
      .run_slice = run_slice,
      .allocate_position = [&] { return engine.journal.AllocatePosition(); },
      .get_slice_bytes = [&] { return engine.writer->GetSliceBytes(); }};
  EnvironmentCopier copier(*origin, destination);
  if (absl::Status status = CopyAndPublish(environments, copier, destination); !status.ok()) {
    for (const EnvironmentId id : copier.environment_ids()) {
      engine.garbage_collector.Enqueue(GarbageCollector::Kind::kEnvironment, id);
    }
    return status;
  }
  return names;
}

}  // namespace

absl::Status SendBackup(Store& store, const std::string& environment,
                        const std::function<absl::Status(std::string_view)>& send) {
  // Steps that fail to commit were never acknowledged, so the backup is complete without them.
  store.Flush().IgnoreError();
  const TemporaryDatabase file(*store.engine().directory);
  FPD_RETURN_IF_ERROR(WriteSnapshot(store.engine(), environment, file));
  std::ifstream input(file.path(), std::ios::binary);
  std::string part(kBackupPartBytes, '\0');
  while (input.read(part.data(), std::ssize(part)).gcount() > 0) {
    FPD_RETURN_IF_ERROR(send({part.data(), static_cast<size_t>(input.gcount())}));
    store.engine().writer->ThrottleBackgroundWork();
  }
  return input.eof() ? absl::OkStatus()
                     : MakeUnavailableError("the server could not read the backup from its disk");
}

absl::StatusOr<std::vector<std::string>> RestoreBackup(Store& store,
                                                       const RestoreOptions& options) {
  const TemporaryDatabase file(*store.engine().directory);
  FPD_RETURN_IF_ERROR(ReceiveBackup(*store.engine().directory, options, file));
  absl::StatusOr<std::vector<std::string>> names = RestoreFromFile(store.engine(), options, file);
  if (names.ok()) return names;
  return absl::Status(names.status().code(),
                      absl::StrReplaceAll(names.status().message(), {{file.path(), "the backup"}}));
}

}  // namespace fpd::storage
