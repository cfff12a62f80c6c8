// The assignment of environments to replicas, in HAProxy's map format: one line of
// "ENVIRONMENT REPLICA" per environment.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "proto/support/status.h"
#include "server/common/auth/access_rules.h"
#include "server/common/auth/files.h"

namespace fpd::auth {

struct PlacementMap {
  // Reserved replica name for an environment under migration: no replica serves it, and clients
  // retry.
  static constexpr std::string_view kMoving = "moving";

  std::map<std::string, std::string, std::less<>> replica_by_environment;
  ParseErrors errors;  // One per invalid line. Those lines are ignored.

  static PlacementMap Parse(std::string_view text);

  // Checks that a call under `rule` may act on `environment` at `replica`.
  absl::Status CheckReplica(const AccessRule& rule, std::string_view environment,
                            std::string_view replica) const;
};

}  // namespace fpd::auth
