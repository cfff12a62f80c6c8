#include "tests/unit/storage/faulty_disk.h"

#include <filesystem>
#include <fstream>

namespace fpd::storage::testing {

// SQLite allocates this struct, immediately followed by the file object of the default VFS.
struct FaultyDisk::File {
  sqlite3_file base;
  FaultyDisk* disk;
  const char* path;

  static File& FromBase(sqlite3_file* file) { return *reinterpret_cast<File*>(file); }
  sqlite3_file* real_file() { return reinterpret_cast<sqlite3_file*>(this + 1); }

  template <auto Method, typename... Arguments>
  static auto Forward(sqlite3_file* file, Arguments... arguments) {
    sqlite3_file* const real = FromBase(file).real_file();
    return (real->pMethods->*Method)(real, arguments...);
  }
};

FaultyDisk::FaultyDisk()
    : name_("faulty-" + std::to_string(reinterpret_cast<uintptr_t>(this))),
      default_vfs_(sqlite3_vfs_find(nullptr)),
      vfs_(*default_vfs_) {
  vfs_.zName = name_.c_str();
  vfs_.szOsFile += sizeof(File);
  vfs_.pAppData = this;
  vfs_.xOpen = [](sqlite3_vfs* vfs, const char* path, sqlite3_file* file, int flags, int* out) {
    return static_cast<FaultyDisk*>(vfs->pAppData)->Open(path, File::FromBase(file), flags, out);
  };
  vfs_.xDelete = [](sqlite3_vfs* vfs, const char* path, int /*sync*/) {
    return static_cast<FaultyDisk*>(vfs->pAppData)->Delete(path);
  };
  sqlite3_vfs_register(&vfs_, 0);
}

FaultyDisk::~FaultyDisk() { sqlite3_vfs_unregister(&vfs_); }

void FaultyDisk::FailAfter(int64_t operation_count, int64_t failure_count) {
  const std::lock_guard lock(mutex_);
  operations_until_failure_ = operation_count;
  remaining_failure_count_ = failure_count;
}

void FaultyDisk::SetFull(bool full) {
  const std::lock_guard lock(mutex_);
  is_full_ = full;
}

bool FaultyDisk::has_failed() const {
  const std::lock_guard lock(mutex_);
  return has_failed_;
}

bool FaultyDisk::ShouldFail() {
  const std::lock_guard lock(mutex_);
  if (operations_until_failure_-- > 0 || remaining_failure_count_ == 0) return false;
  --remaining_failure_count_;
  has_failed_ = true;
  return true;
}

void FaultyDisk::Change::ApplyTo(std::string& content) const {
  const size_t end = offset + bytes.size();
  if (bytes.empty() || content.size() < end) content.resize(end);
  content.replace(offset, bytes.size(), bytes);
}

void FaultyDisk::SimulatePowerLoss(double survival_probability, std::mt19937& random) {
  for (auto& [path, image] : images_) {
    for (const Change& change : image.unsynced) {
      if (std::bernoulli_distribution(survival_probability)(random)) change.ApplyTo(image.synced);
    }
    std::ofstream(path, std::ios::binary) << image.synced;
    std::filesystem::remove(path + "-shm");
  }
}

int FaultyDisk::Open(const char* path, File& file, int flags, int* out_flags) {
  static const sqlite3_io_methods kMethods = MakeIoMethods();
  file = {.disk = this, .path = path == nullptr ? "" : path};
  const int code =
      ShouldFail() ? SQLITE_CANTOPEN
                   : default_vfs_->xOpen(default_vfs_, path, file.real_file(), flags, out_flags);
  if (code == SQLITE_OK) file.base.pMethods = &kMethods;
  return code;
}

int FaultyDisk::Delete(const char* path) {
  if (ShouldFail()) return SQLITE_IOERR_DELETE;
  const std::lock_guard lock(mutex_);
  images_.erase(path);
  return default_vfs_->xDelete(default_vfs_, path, 0);
}

int FaultyDisk::Write(File& file, const void* data, int size, int64_t offset) {
  if (ShouldFail()) return SQLITE_IOERR_WRITE;
  const std::lock_guard lock(mutex_);
  sqlite3_int64 length = 0;
  if (is_full_) file.real_file()->pMethods->xFileSize(file.real_file(), &length);
  if (is_full_ && offset + size > length) return SQLITE_FULL;
  images_[file.path].unsynced.push_back(
      {offset, std::string(static_cast<const char*>(data), size)});
  return file.real_file()->pMethods->xWrite(file.real_file(), data, size, offset);
}

int FaultyDisk::Truncate(File& file, int64_t size) {
  if (ShouldFail()) return SQLITE_IOERR_TRUNCATE;
  const std::lock_guard lock(mutex_);
  images_[file.path].unsynced.push_back({.offset = size});
  return file.real_file()->pMethods->xTruncate(file.real_file(), size);
}

int FaultyDisk::Sync(const File& file) {
  if (ShouldFail()) return SQLITE_IOERR_FSYNC;
  const std::lock_guard lock(mutex_);
  FileImage& image = images_[file.path];
  for (const Change& change : image.unsynced) change.ApplyTo(image.synced);
  image.unsynced.clear();
  return SQLITE_OK;
}

sqlite3_io_methods FaultyDisk::MakeIoMethods() {
  using Io = sqlite3_io_methods;
  return {.iVersion = 2,
          .xClose = File::Forward<&Io::xClose>,
          .xRead =
              [](sqlite3_file* file, void* data, int size, sqlite3_int64 offset) {
                if (File::FromBase(file).disk->ShouldFail()) return SQLITE_IOERR_READ;
                return File::Forward<&Io::xRead>(file, data, size, offset);
              },
          .xWrite =
              [](sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
                return File::FromBase(file).disk->Write(File::FromBase(file), data, size, offset);
              },
          .xTruncate =
              [](sqlite3_file* file, sqlite3_int64 size) {
                return File::FromBase(file).disk->Truncate(File::FromBase(file), size);
              },
          .xSync = [](sqlite3_file* file,
                      int) { return File::FromBase(file).disk->Sync(File::FromBase(file)); },
          .xFileSize = File::Forward<&Io::xFileSize, sqlite3_int64*>,
          .xLock = File::Forward<&Io::xLock, int>,
          .xUnlock = File::Forward<&Io::xUnlock, int>,
          .xCheckReservedLock = File::Forward<&Io::xCheckReservedLock, int*>,
          .xFileControl = File::Forward<&Io::xFileControl, int, void*>,
          .xSectorSize = File::Forward<&Io::xSectorSize>,
          .xDeviceCharacteristics = File::Forward<&Io::xDeviceCharacteristics>,
          .xShmMap = File::Forward<&Io::xShmMap, int, int, int, volatile void**>,
          .xShmLock = File::Forward<&Io::xShmLock, int, int, int>,
          .xShmBarrier = File::Forward<&Io::xShmBarrier>,
          .xShmUnmap = File::Forward<&Io::xShmUnmap, int>};
}

}  // namespace fpd::storage::testing
