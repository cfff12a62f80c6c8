// One SQLite connection. It must be used by one thread at a time.
//
// Errors are sticky: after the first failure, statements do nothing and return no rows, until
// TakeStatus() or RunTransaction() reports it. A sequence of statements therefore needs only one
// check, at its end.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;
struct sqlite3_value;

namespace fpd::storage {

// Binds as a BLOB, whereas a plain string binds as TEXT.
struct Blob {
  std::string_view bytes;
};

// A copy of a row. It binds as one parameter per column, on any connection.
using RowValues = std::vector<std::shared_ptr<sqlite3_value>>;

class Database;

// Iterates over the rows of a query. A returned view is valid until the next call of Next().
class Cursor {
 public:
  Cursor(const Cursor&) = delete;
  ~Cursor();

  bool Next();
  int64_t GetInteger(int column) const;
  std::string_view GetBytes(int column) const;
  double GetReal(int column) const;
  RowValues CopyRow() const;
  // In bytes. A column that is not a BLOB counts as 8.
  size_t EstimateRowSize() const;

 private:
  friend class Database;

  template <typename... Arguments>
  Cursor(Database& database, sqlite3_stmt* statement, const Arguments&... arguments)
      : database_(database), statement_(statement) {
    if (statement_ != nullptr) (Bind(arguments), ...);
  }

  void Bind(std::integral auto value) { BindInteger(value); }
  void BindInteger(int64_t value);
  void Bind(double value);
  void Bind(std::string_view text);
  void Bind(Blob blob);
  void Bind(const RowValues& values);

  Database& database_;
  sqlite3_stmt* statement_;
  int parameter_count_ = 0;
};

class Database {
 public:
  enum class Access { kRead, kWrite };

  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path, Access access,
                                                        const std::string& vfs);
  Database(const Database&) = delete;
  ~Database();

  // `sql` must be a string literal, because prepared statements are cached by its address. Blobs
  // are not copied, and must outlive the cursor.
  template <typename... Arguments>
  Cursor Query(const char* sql, const Arguments&... arguments) {
    return Cursor(*this, PrepareStatement(sql), arguments...);
  }
  // Returns the first column of the first row, if there is a row.
  template <typename... Arguments>
  std::optional<int64_t> QueryInteger(const char* sql, const Arguments&... arguments) {
    Cursor row = Query(sql, arguments...);
    return row.Next() ? std::optional(row.GetInteger(0)) : std::nullopt;
  }
  // Returns the number of rows that an INSERT, UPDATE or DELETE changed.
  template <typename... Arguments>
  int64_t Execute(const char* sql, const Arguments&... arguments) {
    Cursor row = Query(sql, arguments...);
    while (row.Next()) {
    }
    return GetChangedRowCount();
  }
  // Returns the id of the new row.
  template <typename... Arguments>
  int64_t InsertRow(const char* sql, const Arguments&... arguments) {
    Execute(sql, arguments...);
    return GetLastRowId();
  }
  void ExecuteScript(const std::string& sql);

  bool ok() const { return error_.ok(); }
  // Sets the sticky error to DATA_LOSS, for stored data that fails validation.
  void ReportCorruption(std::string_view detail);
  // Returns and clears the sticky error. If there is none, it returns `result`.
  absl::Status TakeStatus(absl::Status result = absl::OkStatus());
  // Commits if `body` and all its statements succeed, and otherwise rolls back.
  absl::Status RunTransaction(const std::function<absl::Status()>& body);

  // The number of pages in the write-ahead log (WAL) that have not been checkpointed.
  int pending_wal_page_count() const { return wal_page_count_ - checkpointed_page_count_; }
  // Runs a passive checkpoint, which copies WAL pages to the database without waiting for readers.
  absl::Status CheckpointWal();

 private:
  friend class Cursor;

  Database(sqlite3* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  sqlite3_stmt* PrepareStatement(const char* sql);
  // Sets the sticky error if `code` is an SQLite error code.
  void CheckResultCode(int code);
  int64_t GetChangedRowCount() const;
  int64_t GetLastRowId() const;

  sqlite3* handle_;
  std::string path_;
  absl::flat_hash_map<const void*, sqlite3_stmt*> statements_;
  absl::Status error_;
  int wal_page_count_ = 0;
  int checkpointed_page_count_ = 0;
};

// Parses a column as a protobuf message, and reports corruption to `database` if that fails.
template <typename Message>
Message ParseColumn(Database& database, std::string_view bytes) {
  Message message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    database.ReportCorruption("a stored " + message.GetTypeName() + " cannot be parsed");
  }
  return message;
}

}  // namespace fpd::storage
