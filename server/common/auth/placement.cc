#include "server/common/auth/placement.h"

namespace fpd::auth {

PlacementMap PlacementMap::Parse(std::string_view text) {
  PlacementMap placement;
  placement.errors = ParseLines(text, [&](const LineFields& fields) {
    if (fields.size() != 2) {
      return MakeInvalidArgumentError("expected 2 fields (environment, replica), got {}",
                                      fields.size());
    }
    // The first line wins, as it does in HAProxy.
    if (!placement.replica_by_environment.emplace(fields[0], fields[1]).second) {
      return MakeInvalidArgumentError("environment {} is already assigned by an earlier line",
                                      fields[0]);
    }
    return absl::OkStatus();
  });
  return placement;
}

absl::Status PlacementMap::CheckReplica(const AccessRule& rule, std::string_view environment,
                                        std::string_view replica) const {
  if (environment.empty() && rule.method == "Restore") {
    return MakeFailedPreconditionError(
        "environment: is required on a replica, so that each environment is restored "
        "only to its assigned replica");
  }
  if (environment.empty() || rule.replica_policy == ReplicaPolicy::kAnyReplica) {
    return absl::OkStatus();
  }

  const auto entry = replica_by_environment.find(environment);
  if (entry == replica_by_environment.end()) {
    return MakeFailedPreconditionError(
        "environment {:.64} has no replica: add it to the placement map", environment);
  }
  const std::string& assigned_replica = entry->second;
  if (assigned_replica == kMoving) {
    if (rule.replica_policy == ReplicaPolicy::kAssignedOrMoving) return absl::OkStatus();
    return MakeUnavailableError("environment {} is being moved to another replica", environment);
  }
  if (assigned_replica == replica) return absl::OkStatus();
  return {rule.replica_policy == ReplicaPolicy::kAssignedOrRetry
              ? absl::StatusCode::kUnavailable
              : absl::StatusCode::kFailedPrecondition,
          fmt::format("environment {} belongs to replica {}, and this is {}", environment,
                      assigned_replica, replica)};
}

}  // namespace fpd::auth
