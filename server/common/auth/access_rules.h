// Role-based access control: roles, scopes, and the permission that each method requires.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/support/status.h"

namespace fpd::auth {

// Each role includes the permissions of the preceding ones.
enum class Role { kRead, kOperate, kAdmin };

std::string_view GetRoleName(Role role);
absl::StatusOr<Role> ParseRole(std::string_view name);

// A set of environments.
struct Scope {
  std::vector<std::string> patterns{"*"};  // Exact names, or prefixes that end in '*'.

  bool Contains(std::string_view environment) const;
  bool ContainsAll() const { return Contains(""); }
};

// What a call acts on when it names no environment.
enum class DefaultTarget { kNone, kAllEnvironments };

// The replicas on which a call may act on an environment.
enum class ReplicaPolicy {
  // Only the replica that the placement map assigns.
  kAssigned,
  // As kAssigned, but other replicas return the retryable UNAVAILABLE. For the calls of a running
  // control loop: after a migration, the proxy may reload the map later than the servers.
  kAssignedOrRetry,
  // The assigned replica, or any replica while the map marks the environment as moving.
  kAssignedOrMoving,
  kAnyReplica,
};

struct AccessRule {
  std::string_view method;
  Role role;
  DefaultTarget default_target = DefaultTarget::kNone;
  ReplicaPolicy replica_policy = ReplicaPolicy::kAssigned;
};

// Returns null if `method` has no rule. Such a method is denied to every caller.
const AccessRule* FindAccessRule(std::string_view method);

}  // namespace fpd::auth
