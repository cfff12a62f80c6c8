// Tracks, per environment, the changes to the history that bypass the journal. It is thread-safe.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "storage/format/ids.h"

namespace fpd::storage {

class ChangeTracker {
 public:
  struct Changes {
    int64_t import_position = 0;  // The journal position of the latest import.
    int64_t rewrite_count = 0;    // The number of deletions and changes to exclusions.
  };

  void RecordImport(EnvironmentId environment, int64_t position) {
    const std::lock_guard lock(mutex_);
    int64_t& import_position = changes_[environment].import_position;
    import_position = std::max(import_position, position);
  }

  void RecordRewrite(EnvironmentId environment) {
    const std::lock_guard lock(mutex_);
    ++changes_[environment].rewrite_count;
  }

  Changes GetChanges(EnvironmentId environment) const {
    const std::lock_guard lock(mutex_);
    const auto entry = changes_.find(environment);
    return entry == changes_.end() ? Changes() : entry->second;
  }

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<EnvironmentId, Changes> changes_;
};

}  // namespace fpd::storage
