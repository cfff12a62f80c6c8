// A parsed configuration file that is reloaded when it changes on disk.
#pragma once

#include <fmt/core.h>
#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "server/common/auth/files.h"
#include "server/common/runtime/log.h"

namespace fpd::auth {

// `Contents` provides a static Parse(text) and a ParseErrors member `errors`. Thread-safe.
template <typename Contents>
class WatchedFile {
 public:
  explicit WatchedFile(std::filesystem::path path) : path_(std::move(path)) {}

  // Fails on any invalid line. Used at startup, when an operator is present to correct it.
  absl::Status ValidateContents() const {
    FPD_ASSIGN_OR_RETURN(const auto contents, LoadContents());
    if (contents->errors.empty()) return absl::OkStatus();
    return MakeInvalidArgumentError("{}: {}", path_.string(), contents->errors.front());
  }

  // Returns the current contents, or null while the file is unreadable. An invalid line is logged
  // and ignored, so that it does not affect the clients of the other lines.
  std::shared_ptr<const Contents> GetContents() {
    const std::lock_guard lock(mutex_);
    const FileVersion version = ReadVersion();
    // A failed read is retried even if the file is unchanged: the error may be transient (EMFILE).
    if (version == version_ && contents_) return contents_;
    const auto contents = LoadContents();
    if (version != version_) {
      LogReload(contents);
      ++change_count_;
    }
    version_ = version;
    contents_ = contents.value_or(nullptr);
    return contents_;
  }

  // The number of file changes that GetContents has detected.
  uint64_t change_count() const { return change_count_; }

 private:
  using FileVersion = std::tuple<ino_t, off_t, time_t, long>;
  using LoadResult = absl::StatusOr<std::shared_ptr<const Contents>>;

  FileVersion ReadVersion() const {
    struct stat info{};
    if (stat(path_.c_str(), &info) != 0) return {};
    return {info.st_ino, info.st_size, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
  }

  LoadResult LoadContents() const {
    FPD_ASSIGN_OR_RETURN(const std::string text, ReadFile(path_));
    // Editors truncate a file before writing it. Treat that as a retryable error, not a denial.
    if (text.empty()) return MakeFailedPreconditionError("{} is empty", path_.string());
    return std::make_shared<const Contents>(Contents::Parse(text));
  }

  void LogReload(const LoadResult& contents) const {
    if (!contents.ok()) {
      runtime::LogError(fmt::format("{}; calls return UNAVAILABLE until the file is readable",
                                    GetErrorMessage(contents.status())));
      return;
    }
    if (version_) runtime::LogInfo(fmt::format("reloaded {}", path_.string()));
    for (const std::string& error : (*contents)->errors) {
      runtime::LogError(fmt::format("{}: {}; the line is ignored", path_.string(), error));
    }
  }

  const std::filesystem::path path_;
  std::mutex mutex_;
  std::optional<FileVersion> version_;
  std::atomic<uint64_t> change_count_ = 0;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace fpd::auth
