#include "server/common/auth/files.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

namespace fpd::auth {
namespace {

namespace fs = std::filesystem;

absl::Status MakeFileError(std::string_view verb, const fs::path& path) {
  const std::error_code cause(errno, std::generic_category());
  return MakeFailedPreconditionError("cannot {} {}: {}", verb, path.string(), cause.message());
}

int OpenParentDirectory(const fs::path& path) {
  return open((path.has_parent_path() ? path.parent_path() : ".").c_str(),
              O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

// Gives `file` the owner and mode of `path`, or `mode` if there is no such file. Otherwise an
// edit by root would make the file unreadable to the server.
bool CopyOwnerAndMode(int file, const fs::path& path, fs::perms mode) {
  struct stat existing{};
  if (stat(path.c_str(), &existing) != 0) return fchmod(file, static_cast<mode_t>(mode)) == 0;
  return fchown(file, existing.st_uid, existing.st_gid) == 0 && fchmod(file, existing.st_mode) == 0;
}

bool WriteAll(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written < 0) return false;
    text.remove_prefix(written);
  }
  return true;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const fs::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return MakeFileError("read", path);
  const absl::Cleanup closer = [file] { close(file); };
  std::string text;
  std::array<char, 4096> block{};
  while (const ssize_t size = read(file, block.data(), block.size())) {
    if (size < 0) return MakeFileError("read", path);
    text.append(block.data(), size);
  }
  return text;
}

absl::Status ReplaceFile(const fs::path& path, std::string_view text, fs::perms mode) {
  std::error_code ignored_error;
  const fs::path target =
      fs::exists(path, ignored_error) ? fs::canonical(path, ignored_error) : path;
  std::string temporary_path = target.string() + ".XXXXXX";
  const int file = mkostemp(temporary_path.data(), O_CLOEXEC);
  if (file < 0) return MakeFileError("write", path);
  const int directory = OpenParentDirectory(target);
  const absl::Cleanup closer = [&] {
    close(file);
    close(directory);
    unlink(temporary_path.c_str());
  };
  const bool succeeded =
      CopyOwnerAndMode(file, target, mode) && WriteAll(file, text) && fsync(file) == 0 &&
      std::rename(temporary_path.c_str(), target.c_str()) == 0 && fsync(directory) == 0;
  return succeeded ? absl::OkStatus() : MakeFileError("write", path);
}

absl::Status RunWithDirectoryLock(const fs::path& path,
                                  const std::function<absl::Status()>& operation) {
  const int directory = OpenParentDirectory(path);
  if (directory < 0) return MakeFileError("open the directory of", path);
  const absl::Cleanup closer = [directory] { close(directory); };
  if (flock(directory, LOCK_EX) != 0) return MakeFileError("lock the directory of", path);
  return operation();
}

ParseErrors ParseLines(std::string_view text,
                       const std::function<absl::Status(const LineFields&)>& parse_line) {
  ParseErrors errors;
  int line_number = 0;
  for (const auto line : absl::StrSplit(absl::string_view(text.data(), text.size()), '\n')) {
    ++line_number;
    const LineFields fields = absl::StrSplit(line, absl::ByAnyChar(" \t\r"), absl::SkipEmpty());
    if (fields.empty() || fields[0].starts_with('#')) continue;
    if (const absl::Status status = parse_line(fields); !status.ok()) {
      errors.push_back(fmt::format("line {}: {}", line_number, GetErrorMessage(status)));
    }
  }
  return errors;
}

}  // namespace fpd::auth
