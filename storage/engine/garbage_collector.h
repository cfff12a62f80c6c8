// Incremental deletion. Deleting a large object in one transaction would delay steps, so a short
// transaction only hides it. The writer then deletes it in slices, and returns the free pages to
// the file system.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <deque>
#include <mutex>
#include <utility>

#include "storage/sqlite/database.h"

namespace fpd::storage {

class GarbageCollector {
 public:
  enum class Kind { kEnvironment, kSource, kPrunedSteps };

  // Enqueues the objects that an earlier process left hidden.
  void Recover(Database& database);
  // `id` is an EnvironmentId for kEnvironment, and otherwise a SourceId. Thread-safe.
  void Enqueue(Kind kind, int64_t id);
  // Thread-safe.
  bool IsIdle() const;
  // Deletes a bounded part of the oldest object, in its own transaction. Requires !IsIdle().
  absl::Status CollectSlice(Database& database);

 private:
  mutable std::mutex mutex_;
  std::deque<std::pair<Kind, int64_t>> queue_;
};

}  // namespace fpd::storage
