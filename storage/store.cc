#include "storage/store.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "proto/support/status.h"
#include "storage/engine/engine.h"
#include "storage/engine/environments.h"
#include "storage/engine/sources.h"
#include "storage/format/bytes.h"
#include "storage/format/journal_record.h"

namespace fpd::storage {
namespace {

absl::Status InsertIdeal(Database& database, EnvironmentId environment, const v1::Ideal& ideal) {
  FPD_RETURN_IF_ERROR(CheckEnvironmentExists(database, environment));
  const int64_t inserted_count =
      database.Execute("INSERT OR IGNORE INTO ideals VALUES (?, ?, ?, ?)", environment,
                       ideal.name(), ideal.version(), Blob{ideal.SerializeAsString()});
  return inserted_count == 1 ? absl::OkStatus()
                             : MakeAbortedError("ideal '{}' already has a version {}", ideal.name(),
                                                ideal.version());
}

std::vector<v1::Ideal> ReadIdeals(Database& database, Cursor&& row) {
  std::vector<v1::Ideal> ideals;
  while (row.Next()) ideals.push_back(ParseColumn<v1::Ideal>(database, row.GetBytes(0)));
  return ideals;
}

// Does nothing for a session that has been deleted.
void WriteSession(Database& database, SourceId id, const v1::Session& session,
                  std::string checkpoint) {
  AppendChecksum(checkpoint);
  database.Execute(
      "INSERT OR REPLACE INTO sessions SELECT id, iif(?, NULL, ?), ?, ? FROM sources WHERE id = ?",
      session.closed(), session.ideal().name(), Blob{session.SerializeAsString()}, Blob{checkpoint},
      id);
}

// Sets `next_step` from the stored steps. Returns false if the session has been deleted.
bool UpdateNextStep(Database& database, const Journal& journal, StoredSession& stored) {
  const std::optional<Source> source = ReadSource(database, journal, stored.id);
  if (source) stored.session.set_next_step(source->next_step);
  return source.has_value();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(Options options) {
  FPD_ASSIGN_OR_RETURN(std::unique_ptr<Engine> engine,
                       StartEngine(options.directory, options.vfs, std::move(options.on_commit)));
  return std::unique_ptr<Store>(new Store(std::move(engine)));
}

Store::Store(std::unique_ptr<Engine> engine) : engine_(std::move(engine)) {}

Store::~Store() = default;

absl::StatusOr<std::vector<StoredEnvironment>> Store::ListEnvironments() {
  return engine_->readers->RunRead([](Database& database) { return ReadEnvironments(database); });
}

absl::StatusOr<EnvironmentId> Store::PutEnvironment(const v1::Environment& environment,
                                                    const v1::Ideal* ideal) {
  const std::string message = environment.SerializeAsString();
  EnvironmentId id = 0;
  FPD_RETURN_IF_ERROR(engine_->writer->RunJob([&](Database& database) {
    // A concurrent restore may have created the environment after the caller checked.
    if (environment.revision() == 1 && FindEnvironmentId(database, environment.name())) {
      return MakeAbortedError("environment '{}' was created concurrently; try again",
                              environment.name());
    }
    database.Execute(
        "INSERT INTO environments (name, message) VALUES (?1, ?2) "
        "ON CONFLICT (name) DO UPDATE SET message = ?2",
        environment.name(), Blob{message});
    id = FindEnvironmentId(database, environment.name()).value_or(0);
    return ideal != nullptr ? InsertIdeal(database, id, *ideal) : absl::OkStatus();
  }));
  return id;
}

absl::Status Store::DeleteEnvironment(EnvironmentId environment) {
  FPD_RETURN_IF_ERROR(engine_->writer->RunJob([&](Database& database) {
    FPD_RETURN_IF_ERROR(CheckEnvironmentExists(database, environment));
    database.Execute("UPDATE environments SET name = NULL WHERE id = ?", environment);
    return absl::OkStatus();
  }));
  engine_->changes.RecordRewrite(environment);
  engine_->garbage_collector.Enqueue(GarbageCollector::Kind::kEnvironment, environment);
  return absl::OkStatus();
}

absl::StatusOr<bool> Store::HasSources(EnvironmentId environment) {
  return engine_->readers->RunRead([&](Database& database) {
    return database
        .QueryInteger("SELECT 1 FROM sources WHERE environment = ? AND name NOT NULL", environment)
        .has_value();
  });
}

absl::StatusOr<int64_t> Store::CountSteps(EnvironmentId environment) {
  const auto tail_totals = engine_->journal.ListTotals(environment);
  return engine_->readers->RunRead([&](Database& database) {
    int64_t step_count = 0;
    for (Cursor row = database.Query(
             "SELECT id, steps, pruned_steps FROM sources WHERE environment = ? AND name NOT NULL",
             environment);
         row.Next();) {
      const auto tail = tail_totals.find(row.GetInteger(0));
      step_count +=
          std::max(row.GetInteger(1), tail == tail_totals.end() ? 0 : tail->second.step_count);
      step_count -= row.GetInteger(2);
    }
    return step_count;
  });
}

absl::Status Store::AddIdeal(EnvironmentId environment, const v1::Ideal& ideal) {
  return engine_->writer->RunJob(
      [&](Database& database) { return InsertIdeal(database, environment, ideal); });
}

absl::StatusOr<std::optional<v1::Ideal>> Store::FindIdeal(EnvironmentId environment,
                                                          const std::string& name,
                                                          int64_t version) {
  return engine_->readers->RunRead([&](Database& database) -> std::optional<v1::Ideal> {
    Cursor row = database.Query(
        "SELECT message FROM ideals WHERE environment = ? AND name = ? AND "
        "version BETWEEN ? AND ? ORDER BY version DESC LIMIT 1",
        environment, name, version, version == 0 ? std::numeric_limits<int64_t>::max() : version);
    if (!row.Next()) return std::nullopt;
    return ParseColumn<v1::Ideal>(database, row.GetBytes(0));
  });
}

absl::StatusOr<std::vector<v1::Ideal>> Store::ListLatestIdeals(EnvironmentId environment,
                                                               const std::string& after_name,
                                                               int limit) {
  return engine_->readers->RunRead([&](Database& database) {
    // With max(), SQLite takes the other columns from the row that has the maximum.
    return ReadIdeals(database, database.Query("SELECT message, max(version) FROM ideals "
                                               "WHERE environment = ? AND name > ? "
                                               "GROUP BY name ORDER BY name LIMIT ?",
                                               environment, after_name, limit));
  });
}

absl::StatusOr<std::vector<v1::Ideal>> Store::ListIdealVersions(EnvironmentId environment,
                                                                const std::string& name,
                                                                int64_t after_version, int limit) {
  return engine_->readers->RunRead([&](Database& database) {
    return ReadIdeals(database, database.Query("SELECT message FROM ideals "
                                               "WHERE environment = ? AND name = ? AND version > ? "
                                               "ORDER BY version LIMIT ?",
                                               environment, name, after_version, limit));
  });
}

absl::Status Store::DeleteIdeal(EnvironmentId environment, const std::string& name) {
  return engine_->writer->RunJob([&](Database& database) {
    if (Cursor session_row =
            database.Query("SELECT name FROM sources JOIN sessions ON source = id "
                           "WHERE environment = ? AND name NOT NULL AND open_ideal = ?",
                           environment, name);
        session_row.Next()) {
      return MakeFailedPreconditionError("ideal '{}' is in use by the open session '{}'", name,
                                         session_row.GetBytes(0));
    }
    const int64_t deleted_count = database.Execute(
        "DELETE FROM ideals WHERE environment = ? AND name = ?", environment, name);
    return deleted_count > 0 ? absl::OkStatus() : MakeNotFoundError("there is no ideal '{}'", name);
  });
}

absl::StatusOr<SourceId> Store::CreateSession(EnvironmentId environment, const v1::Session& session,
                                              std::string checkpoint) {
  SourceId id = 0;
  FPD_RETURN_IF_ERROR(engine_->writer->RunJob([&, checkpoint =
                                                      std::move(checkpoint)](Database& database) {
    FPD_RETURN_IF_ERROR(CheckEnvironmentExists(database, environment));
    if (FindSourceId(database, environment, session.name())) {
      return MakeAlreadyExistsError("there is already a session or an import '{}'", session.name());
    }
    if (!database.QueryInteger("SELECT 1 FROM ideals WHERE environment = ? AND name = ?",
                               environment, session.ideal().name())) {
      return MakeNotFoundError("there is no ideal '{}'", session.ideal().name());
    }
    id = database.InsertRow("INSERT INTO sources (environment, name, created) VALUES (?, ?, ?)",
                            environment, session.name(), session.created());
    WriteSession(database, id, session, checkpoint);
    return absl::OkStatus();
  }));
  return id;
}

absl::StatusOr<std::optional<StoredSession>> Store::FindSession(EnvironmentId environment,
                                                                const std::string& name) {
  return engine_->readers->RunRead([&](Database& database) {
    std::optional<StoredSession> stored;
    if (Cursor row =
            database.Query("SELECT id, message, checkpoint FROM sources "
                           "JOIN sessions ON source = id WHERE environment = ? AND name = ?",
                           environment, name);
        row.Next()) {
      const std::optional<std::string_view> checkpoint = VerifyChecksum(row.GetBytes(2));
      if (!checkpoint) {
        database.ReportCorruption(fmt::format("the checkpoint of '{}' fails its checksum", name));
      }
      stored = {row.GetInteger(0), ParseColumn<v1::Session>(database, row.GetBytes(1)),
                std::string(checkpoint.value_or(""))};
    }
    if (stored && !UpdateNextStep(database, engine_->journal, *stored)) stored.reset();
    return stored;
  });
}

absl::StatusOr<std::vector<v1::Session>> Store::ListSessions(EnvironmentId environment,
                                                             const std::string& after_name,
                                                             int limit) {
  return engine_->readers->RunRead([&](Database& database) {
    std::vector<StoredSession> page;
    for (Cursor row = database.Query("SELECT id, message FROM sources JOIN sessions ON source = id "
                                     "WHERE environment = ? AND name > ? ORDER BY name LIMIT ?",
                                     environment, after_name, limit);
         row.Next();) {
      page.push_back({row.GetInteger(0), ParseColumn<v1::Session>(database, row.GetBytes(1))});
    }
    std::vector<v1::Session> sessions;
    for (StoredSession& stored : page) {
      UpdateNextStep(database, engine_->journal, stored);
      sessions.push_back(std::move(stored.session));
    }
    return sessions;
  });
}

absl::StatusOr<std::vector<StepRecord>> Store::ReadSteps(SourceId session, int64_t first_step,
                                                         int limit) {
  return engine_->readers->RunRead([&](Database& database) {
    const Block rows =
        ReadSourceRows(database, engine_->journal, session, first_step, limit, Previews::kInclude);
    std::vector<StepRecord> records;
    records.reserve(rows.size());
    for (size_t row = 0; row < rows.ideal_indices.size(); ++row) {
      records.push_back(ExtractStepRecord(rows, row));
    }
    return records;
  });
}

absl::Status Store::DeleteSource(EnvironmentId environment, const std::string& name) {
  std::optional<SourceId> id;
  FPD_RETURN_IF_ERROR(engine_->writer->RunJob([&](Database& database) {
    id = FindSourceId(database, environment, name);
    if (!id) return MakeNotFoundError("there is no session or import '{}'", name);
    database.Execute("UPDATE sources SET name = NULL WHERE id = ?", *id);
    return absl::OkStatus();
  }));
  engine_->changes.RecordRewrite(environment);
  engine_->garbage_collector.Enqueue(GarbageCollector::Kind::kSource, *id);
  return absl::OkStatus();
}

uint64_t Store::generation() const { return engine_->writer->generation(); }

absl::StatusOr<SequenceNumber> Store::AppendStep(uint64_t generation, SourceId session,
                                                 const StepRecord& record) {
  return engine_->writer->AppendStep(generation, session, record);
}

absl::StatusOr<SequenceNumber> Store::SaveSession(uint64_t generation, SourceId id,
                                                  const v1::Session& session,
                                                  std::string checkpoint) {
  const size_t byte_count = checkpoint.size() + session.ByteSizeLong();
  return engine_->writer->EnqueueWrite(
      generation, byte_count,
      [id, session, checkpoint = std::move(checkpoint)](Database& database) {
        WriteSession(database, id, session, checkpoint);
      });
}

SequenceNumber Store::durable_sequence() const { return engine_->writer->durable_sequence(); }

void Store::RequestCommit(uint64_t generation, SequenceNumber sequence, bool may_block,
                          std::function<void(absl::Status)> callback) {
  engine_->writer->RequestCommit(generation, sequence, may_block, std::move(callback));
}

absl::Status Store::Flush() {
  return engine_->writer->RunJob([](Database&) { return absl::OkStatus(); });
}

absl::Status Store::health() const { return engine_->writer->health(); }

}  // namespace fpd::storage
