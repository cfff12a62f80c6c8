#include "storage/sqlite/database.h"

#include <sqlite3.h>

#include <system_error>

#include "proto/support/status.h"

namespace fpd::storage {

Cursor::~Cursor() { sqlite3_reset(statement_); }

bool Cursor::Next() {
  if (!database_.ok()) return false;
  const int code = sqlite3_step(statement_);
  database_.CheckResultCode(code);
  return code == SQLITE_ROW;
}

int64_t Cursor::GetInteger(int column) const { return sqlite3_column_int64(statement_, column); }

double Cursor::GetReal(int column) const { return sqlite3_column_double(statement_, column); }

std::string_view Cursor::GetBytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

RowValues Cursor::CopyRow() const {
  RowValues values;
  for (int column = 0; column < sqlite3_column_count(statement_); ++column) {
    values.emplace_back(sqlite3_value_dup(sqlite3_column_value(statement_, column)),
                        sqlite3_value_free);
  }
  return values;
}

size_t Cursor::EstimateRowSize() const {
  size_t size = 0;
  for (int column = 0; column < sqlite3_column_count(statement_); ++column) {
    const bool is_blob = sqlite3_column_type(statement_, column) == SQLITE_BLOB;
    size += is_blob ? sqlite3_column_bytes(statement_, column) : sizeof(int64_t);
  }
  return size;
}

void Cursor::BindInteger(int64_t value) {
  database_.CheckResultCode(sqlite3_bind_int64(statement_, ++parameter_count_, value));
}

void Cursor::Bind(double value) {
  database_.CheckResultCode(sqlite3_bind_double(statement_, ++parameter_count_, value));
}

// An empty view may hold a null pointer, which SQLite would bind as NULL.
void Cursor::Bind(std::string_view text) {
  database_.CheckResultCode(sqlite3_bind_text64(statement_, ++parameter_count_,
                                                text.empty() ? "" : text.data(), text.size(),
                                                SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Cursor::Bind(Blob blob) {
  const char* data = blob.bytes.empty() ? "" : blob.bytes.data();
  database_.CheckResultCode(
      sqlite3_bind_blob64(statement_, ++parameter_count_, data, blob.bytes.size(), SQLITE_STATIC));
}

void Cursor::Bind(const RowValues& values) {
  for (const auto& value : values) {
    database_.CheckResultCode(sqlite3_bind_value(statement_, ++parameter_count_, value.get()));
  }
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path, Access access,
                                                         const std::string& vfs) {
  const int mode =
      access == Access::kRead ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &handle, mode | SQLITE_OPEN_NOMUTEX,
                                   vfs.empty() ? nullptr : vfs.c_str());
  std::unique_ptr<Database> database(new Database(handle, path));
  database->CheckResultCode(code);
  FPD_RETURN_IF_ERROR(database->TakeStatus());

  sqlite3_busy_timeout(handle, 5000);
  // A backup to be restored is untrusted input, so its schema must not execute any SQL.
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  // Setting this hook also disables automatic checkpoints, which would add latency to commits.
  sqlite3_wal_hook(
      handle,
      [](void* pointer, sqlite3*, const char*, int page_count) {
        auto& self = *static_cast<Database*>(pointer);
        if (page_count <= self.wal_page_count_ ||
            self.checkpointed_page_count_ == self.wal_page_count_) {
          self.checkpointed_page_count_ = 0;
        }
        self.wal_page_count_ = page_count;
        return SQLITE_OK;
      },
      database.get());
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(handle_);
}

void Database::ExecuteScript(const std::string& sql) {
  if (ok()) CheckResultCode(sqlite3_exec(handle_, sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::ReportCorruption(std::string_view detail) {
  if (ok()) error_ = MakeDataLossError("{} is corrupt: {}", path_, detail);
}

absl::Status Database::TakeStatus(absl::Status result) {
  return ok() ? std::move(result) : std::exchange(error_, absl::OkStatus());
}

absl::Status Database::RunTransaction(const std::function<absl::Status()>& body) {
  Execute("BEGIN");
  absl::Status status = TakeStatus(body());
  if (status.ok()) {
    Execute("COMMIT");
    status = TakeStatus();
  }
  // After a full disk or an I/O error, SQLite may already have rolled back the transaction.
  if (sqlite3_get_autocommit(handle_) == 0) {
    Execute("ROLLBACK");
    TakeStatus().IgnoreError();
  }
  return status;
}

absl::Status Database::CheckpointWal() {
  int page_count = 0;
  int checkpointed_page_count = 0;
  const int code = sqlite3_wal_checkpoint_v2(handle_, nullptr, SQLITE_CHECKPOINT_PASSIVE,
                                             &page_count, &checkpointed_page_count);
  if (code == SQLITE_OK) {
    wal_page_count_ = page_count;
    checkpointed_page_count_ = checkpointed_page_count;
  } else if (code != SQLITE_BUSY) {
    CheckResultCode(code);
  }
  return TakeStatus();
}

sqlite3_stmt* Database::PrepareStatement(const char* sql) {
  if (!ok()) return nullptr;
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    CheckResultCode(
        sqlite3_prepare_v3(handle_, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr));
  }
  return statement;
}

void Database::CheckResultCode(int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE || !ok()) return;
  std::string cause = sqlite3_errmsg(handle_);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
      code == SQLITE_CONSTRAINT) {
    ReportCorruption(cause);
    return;
  }
  const int error = sqlite3_system_errno(handle_);
  if (error != 0 && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN)) {
    cause += fmt::format(" ({})", std::generic_category().message(error));
  }
  error_ = MakeUnavailableError("{}: {}", path_, cause);
}

int64_t Database::GetChangedRowCount() const { return ok() ? sqlite3_changes64(handle_) : 0; }

int64_t Database::GetLastRowId() const { return sqlite3_last_insert_rowid(handle_); }

}  // namespace fpd::storage
