// The data directory, on which this process holds an exclusive lock.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

namespace fpd::storage {

class DataDirectory {
 public:
  // Creates the directory if it is absent, and removes the temporary files of an earlier process.
  static absl::StatusOr<std::unique_ptr<DataDirectory>> Lock(const std::string& path);
  DataDirectory(const DataDirectory&) = delete;
  ~DataDirectory();

  std::string database_path() const { return path_ / "fpd.db"; }
  // Returns an unused path on the same file system.
  std::string MakeTemporaryPath();
  // RESOURCE_EXHAUSTED if only the space reserved for sessions is free. Imports, backups and
  // restores check this, so that they cannot fill the disk and make steps fail.
  absl::Status CheckFreeSpace() const;

 private:
  DataDirectory(std::filesystem::path path, int lock_fd)
      : path_(std::move(path)), lock_fd_(lock_fd) {}

  std::filesystem::path path_;
  int lock_fd_;
  std::atomic<int64_t> temporary_file_count_ = 0;
};

}  // namespace fpd::storage
