#include "server/common/auth/authorizer.h"

#include <absl/strings/match.h>

#include <optional>

#include "server/common/auth/placement.h"
#include "server/common/auth/tokens.h"
#include "server/common/auth/watched_file.h"

namespace fpd::auth {
namespace {

constexpr ErrorFactory<absl::StatusCode::kUnauthenticated> MakeUnauthenticatedError;

// Strips an optional "Bearer " prefix. Returns an empty string if there is no token.
std::string HashBearerToken(std::string_view token) {
  constexpr absl::string_view kScheme = "Bearer ";
  const bool has_scheme = absl::StartsWithIgnoreCase({token.data(), token.size()}, kScheme);
  token.remove_prefix(has_scheme ? kScheme.size() : 0);
  return token.empty() ? "" : HashToken(token);
}

absl::StatusOr<Grant> Authenticate(const TokenTable* tokens, const std::string& hash) {
  if (tokens == nullptr) return MakeUnavailableError("the server cannot read its token file");
  if (hash.empty()) return MakeUnauthenticatedError("this server needs a token; set FPD_TOKEN");
  const auto entry = tokens->grant_by_hash.find(hash);
  if (entry == tokens->grant_by_hash.end()) {
    return MakeUnauthenticatedError("the token is unknown or revoked");
  }
  return entry->second;
}

absl::Status CheckGrantPermits(const Grant& grant, const AccessRule& rule,
                               std::string_view environment) {
  if (grant.role < rule.role) {
    return MakePermissionDeniedError("{} needs the role {}, and token {} has the role {}",
                                     rule.method, GetRoleName(rule.role), grant.name,
                                     GetRoleName(grant.role));
  }
  if (!environment.empty() && !grant.scope.Contains(environment)) {
    return MakePermissionDeniedError("environment {:.64} is beyond the scope of token {}",
                                     environment, grant.name);
  }
  if (environment.empty() && rule.default_target == DefaultTarget::kAllEnvironments &&
      !grant.scope.ContainsAll()) {
    return MakePermissionDeniedError(
        "{} covers every environment, which is beyond the scope of token {}", rule.method,
        grant.name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Caller::AuthorizeEnvironmentChange(std::string_view environment) const {
  if (is_admin) return absl::OkStatus();
  return MakePermissionDeniedError(
      "the spec differs from the stored environment {}, and changing it needs the role admin, "
      "which token {} lacks; to use the stored one, give only its name",
      environment, name);
}

struct Authorizer::WatchedFiles {
  uint64_t GetChangeCount() const {
    return (tokens ? tokens->change_count() : 0) + (placement ? placement->change_count() : 0);
  }

  std::optional<WatchedFile<TokenTable>> tokens;
  std::optional<WatchedFile<PlacementMap>> placement;
  std::string replica_name;
};

Authorizer::Authorizer(std::unique_ptr<WatchedFiles> files) : files_(std::move(files)) {}
Authorizer::~Authorizer() = default;

absl::StatusOr<std::unique_ptr<Authorizer>> Authorizer::Create(const AuthorizerOptions& options) {
  auto files = std::make_unique<WatchedFiles>();
  if (!options.token_file.empty()) {
    FPD_RETURN_IF_ERROR(files->tokens.emplace(options.token_file).ValidateContents());
  }
  if (!options.placement_file.empty()) {
    if (options.replica_name.empty() || options.replica_name == PlacementMap::kMoving) {
      return MakeInvalidArgumentError("replica: a server with a map needs a name, other than '{}'",
                                      PlacementMap::kMoving);
    }
    FPD_RETURN_IF_ERROR(files->placement.emplace(options.placement_file).ValidateContents());
    files->replica_name = options.replica_name;
  }
  return std::unique_ptr<Authorizer>(new Authorizer(std::move(files)));
}

absl::StatusOr<Caller> Authorizer::AuthorizeCall(std::string_view method, std::string_view token,
                                                 std::string_view environment) const {
  const AccessRule* rule = FindAccessRule(method);
  if (rule == nullptr) return MakePermissionDeniedError("{:.64} has no access rule", method);
  return EvaluateAccess({rule, HashBearerToken(token), std::string(environment)});
}

absl::Status Authorizer::AuthenticateToken(std::string_view token) const {
  if (!files_->tokens) return absl::OkStatus();
  return Authenticate(files_->tokens->GetContents().get(), HashBearerToken(token)).status();
}

absl::Status Authorizer::ReauthorizeCaller(Caller& caller) const {
  const Caller::Authorization& authorization = caller.authorization;
  if (authorization.rule == nullptr) {
    return MakePermissionDeniedError("the caller was never authorized");
  }
  if (authorization.change_count == files_->GetChangeCount() &&
      std::chrono::steady_clock::now() - authorization.time < kReauthorizationPeriod) {
    return absl::OkStatus();
  }
  FPD_ASSIGN_OR_RETURN(caller, EvaluateAccess(authorization));
  return absl::OkStatus();
}

bool Authorizer::has_tokens() const { return files_->tokens.has_value(); }

absl::StatusOr<Caller> Authorizer::EvaluateAccess(Caller::Authorization authorization) const {
  authorization.time = std::chrono::steady_clock::now();
  authorization.change_count = files_->GetChangeCount();
  Grant grant{.role = Role::kAdmin};
  if (files_->tokens) {
    FPD_ASSIGN_OR_RETURN(
        grant, Authenticate(files_->tokens->GetContents().get(), authorization.token_hash));
    FPD_RETURN_IF_ERROR(CheckGrantPermits(grant, *authorization.rule, authorization.environment));
  }
  if (files_->placement) {
    const auto placement = files_->placement->GetContents();
    if (!placement) return MakeUnavailableError("the server cannot read its placement map");
    FPD_RETURN_IF_ERROR(placement->CheckReplica(*authorization.rule, authorization.environment,
                                                files_->replica_name));
  }
  return Caller{std::move(grant.name), grant.role == Role::kAdmin, std::move(grant.scope),
                std::move(authorization)};
}

}  // namespace fpd::auth
