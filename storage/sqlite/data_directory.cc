#include "storage/sqlite/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "proto/support/status.h"

namespace fpd::storage {

namespace fs = std::filesystem;

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Lock(const std::string& path) {
  std::error_code error;
  const auto make_error = [&] {
    return MakeFailedPreconditionError("data directory {}: {}", path, error.message());
  };
  // SQLite never interprets an absolute path as a URI.
  const fs::path root = fs::absolute(path, error);
  if (!error && fs::create_directories(root, error)) {
    fs::permissions(root, fs::perms::owner_all, error);
  }
  if (error) return make_error();

  // The kernel releases the lock when the process exits, even after a crash.
  const int lock_fd = open((root / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock_fd < 0 || flock(lock_fd, LOCK_EX | LOCK_NB) != 0) {
    error.assign(errno, std::generic_category());
  }
  std::unique_ptr<DataDirectory> directory(new DataDirectory(root, lock_fd));
  if (error == std::errc::operation_would_block) {
    return MakeFailedPreconditionError("data directory {} is in use by another fpd-server", path);
  }
  if (!error) fs::remove_all(root / "fpd.tmp", error);
  if (!error) fs::create_directory(root / "fpd.tmp", error);
  if (error) return make_error();
  return directory;
}

DataDirectory::~DataDirectory() {
  if (lock_fd_ >= 0) close(lock_fd_);
}

std::string DataDirectory::MakeTemporaryPath() {
  return path_ / "fpd.tmp" / std::to_string(++temporary_file_count_);
}

absl::Status DataDirectory::CheckFreeSpace() const {
  std::error_code error;
  const fs::space_info space = fs::space(path_, error);
  const uintmax_t reserved_bytes = std::min<uintmax_t>(64 << 20, space.capacity / 8);
  if (error || space.available >= reserved_bytes) return absl::OkStatus();
  return MakeResourceExhaustedError(
      "the server's disk is nearly full: {} kB are free, and {} kB are reserved for sessions",
      space.available / 1000, reserved_bytes / 1000);
}

}  // namespace fpd::storage
