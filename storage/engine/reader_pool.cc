#include "storage/engine/reader_pool.h"

namespace fpd::storage {

absl::StatusOr<std::unique_ptr<Database>> ReaderPool::AcquireConnection() {
  if (const std::lock_guard lock(mutex_); !idle_connections_.empty()) {
    std::unique_ptr<Database> database = std::move(idle_connections_.back());
    idle_connections_.pop_back();
    return database;
  }
  FPD_ASSIGN_OR_RETURN(auto database, Database::Open(path_, Database::Access::kRead, vfs_));
  database->ExecuteScript("PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY");
  return database;
}

void ReaderPool::ReleaseConnection(std::unique_ptr<Database> database) {
  constexpr size_t kMaxIdleConnections = 8;
  const std::lock_guard lock(mutex_);
  if (idle_connections_.size() < kMaxIdleConnections) {
    idle_connections_.push_back(std::move(database));
  }
}

}  // namespace fpd::storage
