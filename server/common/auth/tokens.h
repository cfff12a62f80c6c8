// The token file: one line per token, with its name, role, scope and SHA-256 hash. A token is 256
// random bits, so its hash needs neither salt nor key stretching.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "proto/support/status.h"
#include "server/common/auth/access_rules.h"
#include "server/common/auth/files.h"

namespace fpd::auth {

// The identity and permissions of a token.
struct Grant {
  std::string name;
  Role role = Role::kRead;
  Scope scope;
};

struct TokenTable {
  std::map<std::string, Grant> grant_by_hash;
  ParseErrors errors;  // One per invalid line. Those lines are ignored.

  static TokenTable Parse(std::string_view text);
};

std::string HashToken(std::string_view token);

// Returns the new token; only its hash is stored. Creates `file` with mode 0600 if it is absent.
absl::StatusOr<std::string> AddToken(const std::filesystem::path& file, const Grant& grant);
// Sorted by name.
absl::StatusOr<std::vector<Grant>> ListTokens(const std::filesystem::path& file);
absl::Status RevokeToken(const std::filesystem::path& file, std::string_view name);

}  // namespace fpd::auth
