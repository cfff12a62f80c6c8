#include "server/common/auth/tokens.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

namespace fpd::auth {
namespace {

constexpr std::string_view kTokenFileHeader = "# name role environments sha256\n";
constexpr size_t kMaxNameLength = 64;

using Bits256 = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string FormatHex(const Bits256& bits) { return fmt::format("{:02x}", fmt::join(bits, "")); }

bool IsValidName(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameLength && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  });
}

bool IsValidPattern(std::string_view text) {
  return text == "*" || IsValidName(text.substr(0, text.size() - (text.ends_with('*') ? 1 : 0)));
}

// These error messages omit the value, because it may be a token pasted into the wrong field.
absl::Status ValidateGrant(const Grant& grant) {
  if (!IsValidName(grant.name)) {
    return MakeInvalidArgumentError("name: must be 1 to {} letters, digits, '_', '-' and '.'",
                                    kMaxNameLength);
  }
  if (grant.scope.patterns.empty() || !std::ranges::all_of(grant.scope.patterns, IsValidPattern)) {
    return MakeInvalidArgumentError(
        "environments: each must be a name, or a prefix that ends in '*'");
  }
  return absl::OkStatus();
}

absl::StatusOr<Grant> ParseGrant(const LineFields& fields) {
  if (fields.size() != 4) {
    return MakeInvalidArgumentError("expected 4 fields (name, role, environments, hash), got {}",
                                    fields.size());
  }
  FPD_ASSIGN_OR_RETURN(const Role role, ParseRole(fields[1]));
  Grant grant{fields[0], role, {absl::StrSplit(fields[2], ',')}};
  FPD_RETURN_IF_ERROR(ValidateGrant(grant));
  const std::string& hash = fields[3];
  if (hash.size() != 2 * sizeof(Bits256) ||
      hash.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return MakeInvalidArgumentError("hash: must be a SHA-256 in lower-case hexadecimal");
  }
  return grant;
}

// Returns `text` without the line of token `name`. Comments and invalid lines are preserved.
std::string RemoveTokenLine(const std::string& text, std::string_view name) {
  std::string remaining;
  for (const auto piece : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::string line(piece);
    bool has_name = false;
    ParseLines(line, [&](const LineFields& fields) {
      has_name = fields[0] == name;
      return absl::OkStatus();
    });
    if (!has_name) remaining += line + '\n';
  }
  return remaining;
}

bool HasToken(const std::string& text, std::string_view name) {
  return RemoveTokenLine(text, name) != RemoveTokenLine(text, "");
}

}  // namespace

TokenTable TokenTable::Parse(std::string_view text) {
  TokenTable tokens;
  std::set<std::string> names;
  tokens.errors = ParseLines(text, [&](const LineFields& fields) -> absl::Status {
    FPD_ASSIGN_OR_RETURN(Grant grant, ParseGrant(fields));
    if (!names.insert(grant.name).second ||
        !tokens.grant_by_hash.emplace(fields[3], grant).second) {
      return MakeInvalidArgumentError("an earlier line has the same name or hash");
    }
    return absl::OkStatus();
  });
  return tokens;
}

std::string HashToken(std::string_view token) {
  Bits256 hash{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), hash.data());
  return FormatHex(hash);
}

absl::StatusOr<std::string> AddToken(const std::filesystem::path& file, const Grant& grant) {
  FPD_RETURN_IF_ERROR(ValidateGrant(grant));
  Bits256 secret{};
  if (RAND_priv_bytes(secret.data(), secret.size()) != 1) {
    return MakeUnavailableError("the system random number generator failed");
  }
  std::string token = "fpd_" + FormatHex(secret);
  FPD_RETURN_IF_ERROR(RunWithDirectoryLock(file, [&]() -> absl::Status {
    std::string text(kTokenFileHeader);
    if (std::error_code error; std::filesystem::exists(file, error) || error) {
      FPD_ASSIGN_OR_RETURN(text, ReadFile(file));
    }
    if (HasToken(text, grant.name)) {
      return MakeFailedPreconditionError("{} already has a token named {}", file.string(),
                                         grant.name);
    }
    if (!text.ends_with('\n')) text += '\n';
    text += fmt::format("{} {} {} {}\n", grant.name, GetRoleName(grant.role),
                        fmt::join(grant.scope.patterns, ","), HashToken(token));
    return ReplaceFile(file, text, kPrivateMode);
  }));
  return token;
}

absl::StatusOr<std::vector<Grant>> ListTokens(const std::filesystem::path& file) {
  FPD_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  const TokenTable tokens = TokenTable::Parse(text);
  if (!tokens.errors.empty()) {
    return MakeInvalidArgumentError("{}: {}", file.string(), tokens.errors.front());
  }
  auto grants = tokens.grant_by_hash | std::views::values | std::ranges::to<std::vector>();
  std::ranges::sort(grants, {}, &Grant::name);
  return grants;
}

absl::Status RevokeToken(const std::filesystem::path& file, std::string_view name) {
  return RunWithDirectoryLock(file, [&]() -> absl::Status {
    FPD_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    if (!HasToken(text, name)) {
      return MakeNotFoundError("{} has no token of that name", file.string());
    }
    const std::string remaining = RemoveTokenLine(text, name);
    return ReplaceFile(file, remaining.empty() ? kTokenFileHeader : remaining, kPrivateMode);
  });
}

}  // namespace fpd::auth
