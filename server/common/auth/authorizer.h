// Authentication, authorization and replica placement checks, shared by the gRPC and HTTP ports.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "proto/support/status.h"
#include "server/common/auth/access_rules.h"

namespace fpd::auth {

// An authorized caller. The default is an anonymous admin, as on a server without tokens.
struct Caller {
  std::string name;      // The token name, recorded as the owner of the sessions it opens.
  bool is_admin = true;  // An admin may also step and modify the sessions of other owners.
  Scope scope;

  // The inputs and time of the last authorization, for Authorizer::ReauthorizeCaller.
  struct Authorization {
    const AccessRule* rule = nullptr;
    std::string token_hash;
    std::string environment;
    std::chrono::steady_clock::time_point time;
    uint64_t change_count = 0;  // Changes detected in the token and placement files by then.
  } authorization;

  // List methods omit the environments for which this is false.
  bool CanAccess(std::string_view environment) const { return scope.Contains(environment); }

  // Any caller that may apply a spec may create its environment and publish its ideal. Modifying
  // an existing environment changes the limits of all its sessions, so it requires the admin role.
  absl::Status AuthorizeEnvironmentChange(std::string_view environment) const;
};

struct AuthorizerOptions {
  std::filesystem::path token_file;      // If empty, every caller is an anonymous admin.
  std::filesystem::path placement_file;  // If empty, this server serves every environment.
  std::string replica_name;              // This server's name in the placement map.
};

// Reloads the token and placement files when they change. Thread-safe.
class Authorizer {
 public:
  // The maximum time that a stream stays authorized after its token is revoked or its environment
  // is reassigned.
  static constexpr std::chrono::milliseconds kReauthorizationPeriod{100};

  // Fails if a file is unreadable or has an invalid line.
  static absl::StatusOr<std::unique_ptr<Authorizer>> Create(const AuthorizerOptions& options);
  ~Authorizer();

  // `method` is an unqualified RPC name, such as "OpenSession". `token` may have a "Bearer "
  // prefix. `environment` is the target of the call, or empty if it names none; a stream that
  // receives its environment later must be authorized again.
  //
  // UNAUTHENTICATED: unknown token. PERMISSION_DENIED: outside the token's role or scope.
  // FAILED_PRECONDITION: wrong replica. UNAVAILABLE: the environment is being moved or may just
  // have been, or a file is temporarily unreadable.
  absl::StatusOr<Caller> AuthorizeCall(std::string_view method, std::string_view token,
                                       std::string_view environment) const;

  // Checks only the token, to reject an unauthenticated stream before its first message.
  absl::Status AuthenticateToken(std::string_view token) const;

  // Checks that `caller` is still authorized. Streams call this before each message that they read
  // or write, so a file change detected by any call applies to all streams immediately. The backup
  // of a moving environment therefore contains every acknowledged step. The fast path costs one
  // clock read.
  absl::Status ReauthorizeCaller(Caller& caller) const;

  bool has_tokens() const;

 private:
  struct WatchedFiles;
  explicit Authorizer(std::unique_ptr<WatchedFiles> files);

  absl::StatusOr<Caller> EvaluateAccess(Caller::Authorization authorization) const;

  std::unique_ptr<WatchedFiles> files_;
};

}  // namespace fpd::auth
