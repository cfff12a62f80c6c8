// A SQLite VFS for fault injection. It forwards to real files, and records which writes were
// synced.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <vector>

namespace fpd::storage::testing {

// It must outlive the stores that use it.
class FaultyDisk {
 public:
  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  ~FaultyDisk();

  const std::string& name() const { return name_; }

  // Lets the next `operation_count` opens, reads, writes, syncs, truncations and deletions succeed,
  // and then fails `failure_count` of them.
  void FailAfter(int64_t operation_count, int64_t failure_count);
  // Writes that would extend a file fail, as on a full disk.
  void SetFull(bool full);
  bool has_failed() const;

  // Rewrites the files to contain all synced writes, and each unsynced write with
  // `survival_probability`. No store may be open.
  void SimulatePowerLoss(double survival_probability, std::mt19937& random);

 private:
  struct File;
  struct Change {
    int64_t offset = 0;
    std::string bytes;  // Empty for a truncation.

    void ApplyTo(std::string& content) const;
  };
  struct FileImage {
    std::string synced;
    std::vector<Change> unsynced;
  };

  bool ShouldFail();
  int Open(const char* path, File& file, int flags, int* out_flags);
  int Delete(const char* path);
  int Write(File& file, const void* data, int size, int64_t offset);
  int Truncate(File& file, int64_t size);
  int Sync(const File& file);
  static sqlite3_io_methods MakeIoMethods();

  const std::string name_;
  sqlite3_vfs* const default_vfs_;
  sqlite3_vfs vfs_;
  mutable std::mutex mutex_;
  int64_t operations_until_failure_ = 0;
  int64_t remaining_failure_count_ = 0;
  bool has_failed_ = false;
  bool is_full_ = false;
  std::map<std::string, FileImage> images_;
};

}  // namespace fpd::storage::testing
