#include "server/common/auth/access_rules.h"

#include <algorithm>
#include <array>
#include <utility>

namespace fpd::auth {
namespace {

using enum Role;

// `read` modifies nothing. `operate` adds data, and all its changes are reversible. `admin` may
// delete data, and back up or restore databases.
constexpr auto kAccessRules = std::to_array<AccessRule>({
    {"ReadSpec", kRead},
    {"Apply", kOperate},
    {"GetEnvironment", kRead, DefaultTarget::kNone, ReplicaPolicy::kAssignedOrRetry},
    {"ListEnvironments", kRead},
    // Allowed on any replica, so that the stale copy can be deleted after a migration.
    {"DeleteEnvironment", kAdmin, DefaultTarget::kNone, ReplicaPolicy::kAnyReplica},

    {"PublishIdeal", kOperate},
    {"GetIdeal", kRead},
    {"ListIdeals", kRead},
    {"DeleteIdeal", kAdmin},
    {"WatchIdeal", kRead, DefaultTarget::kNone, ReplicaPolicy::kAssignedOrRetry},
    {"MergeIdeals", kOperate},
    {"LearnIdeal", kOperate},

    {"Design", kOperate},
    {"OpenSession", kOperate},
    {"Step", kOperate, DefaultTarget::kNone, ReplicaPolicy::kAssignedOrRetry},
    {"GetSession", kRead, DefaultTarget::kNone, ReplicaPolicy::kAssignedOrRetry},
    {"ListSessions", kRead},
    {"SwitchIdeal", kOperate},
    {"CloseSession", kOperate},

    {"Import", kOperate},
    {"Export", kRead},
    {"ListSources", kRead},
    {"DeleteSource", kAdmin},
    {"Exclude", kOperate},
    {"Prune", kAdmin},
    {"Identify", kRead},
    {"Backup", kAdmin, DefaultTarget::kAllEnvironments, ReplicaPolicy::kAssignedOrMoving},
    {"Restore", kAdmin, DefaultTarget::kAllEnvironments, ReplicaPolicy::kAssignedOrMoving},

    // The HTTP port's /metrics, which reports on all environments.
    {"Metrics", kRead, DefaultTarget::kAllEnvironments},
});

}  // namespace

std::string_view GetRoleName(Role role) {
  constexpr std::array<std::string_view, 3> kNames{"read", "operate", "admin"};
  return kNames.at(std::to_underlying(role));
}

absl::StatusOr<Role> ParseRole(std::string_view name) {
  for (const Role role : {kRead, kOperate, kAdmin}) {
    if (GetRoleName(role) == name) return role;
  }
  return MakeInvalidArgumentError("role: must be read, operate or admin");
}

bool Scope::Contains(std::string_view environment) const {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? environment.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : environment == pattern;
  });
}

const AccessRule* FindAccessRule(std::string_view method) {
  const auto* rule = std::ranges::find(kAccessRules, method, &AccessRule::method);
  return rule == kAccessRules.end() ? nullptr : rule;
}

}  // namespace fpd::auth
