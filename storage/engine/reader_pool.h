// A thread-safe pool of read-only connections.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "proto/support/status.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

class ReaderPool {
 public:
  ReaderPool(std::string path, std::string vfs) : path_(std::move(path)), vfs_(std::move(vfs)) {}

  // Returns the result of `read(database)`, or the error of a failed statement. Keep reads short:
  // SQLite cannot reset the write-ahead log while one is in progress.
  template <typename Function, typename Result = std::invoke_result_t<Function, Database&>>
  absl::StatusOr<Result> RunRead(const Function& read) {
    FPD_ASSIGN_OR_RETURN(std::unique_ptr<Database> database, AcquireConnection());
    Result result = read(*database);
    FPD_RETURN_IF_ERROR(database->TakeStatus());
    ReleaseConnection(std::move(database));
    return result;
  }

  // The caller owns the connection, and need not return it to the pool.
  absl::StatusOr<std::unique_ptr<Database>> AcquireConnection();

 private:
  void ReleaseConnection(std::unique_ptr<Database> database);

  const std::string path_;
  const std::string vfs_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Database>> idle_connections_;
};

}  // namespace fpd::storage
