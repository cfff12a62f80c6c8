// The components of a store, shared by the implementations of storage/*.h.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <string>

#include "storage/engine/change_tracker.h"
#include "storage/engine/garbage_collector.h"
#include "storage/engine/journal.h"
#include "storage/engine/reader_pool.h"
#include "storage/engine/writer.h"
#include "storage/sqlite/data_directory.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

// Members are destroyed in reverse order. The writer's connection is the last to close, so that it
// removes the write-ahead log.
struct Engine {
  std::unique_ptr<DataDirectory> directory;
  std::unique_ptr<Database> database;  // The writer's connection.
  std::unique_ptr<ReaderPool> readers;
  Journal journal;
  GarbageCollector garbage_collector;
  ChangeTracker changes;
  std::unique_ptr<Writer> writer;
};

// Locks the directory, migrates the schema, recovers the journal and starts the writer thread.
absl::StatusOr<std::unique_ptr<Engine>> StartEngine(const std::string& directory,
                                                    const std::string& vfs,
                                                    std::function<void(double)> on_commit);

}  // namespace fpd::storage
