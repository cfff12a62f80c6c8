// Reading, atomic replacement and line parsing of small configuration and credential files.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/support/status.h"

namespace fpd::auth {

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

// Replaces the file atomically and durably: readers see either the old or the new contents, also
// after a power failure. A new file gets `mode`; an existing file keeps its mode and owner.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view text,
                         std::filesystem::perms mode);

// Runs `operation` while holding an exclusive flock on the parent directory of `path`.
absl::Status RunWithDirectoryLock(const std::filesystem::path& path,
                                  const std::function<absl::Status()>& operation);

inline constexpr auto kPrivateMode = std::filesystem::perms{0600};
inline constexpr auto kPublicMode = std::filesystem::perms{0644};

using LineFields = std::vector<std::string>;
using ParseErrors = std::vector<std::string>;

// Calls `parse_line` with the whitespace-separated fields of each line, skipping blank lines and
// comments ('#'). Returns its error messages, each prefixed with the line number.
ParseErrors ParseLines(std::string_view text,
                       const std::function<absl::Status(const LineFields&)>& parse_line);

}  // namespace fpd::auth
