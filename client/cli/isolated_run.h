// Runs a spec without affecting a running plant or adding to a stored history.
#pragma once

#include "client/cli/private_server.h"
#include "fpd/v1/spec.pb.h"

namespace fpd::cli {

// Applying a spec changes the limits and ideals of its environment's open sessions. If there are
// any, or if `adds_history` is set, `task` therefore runs on a private server with a copy of what
// the spec refers to: the stored environment, ideal and history.
absl::Status RunIsolated(const CommandContext& context, const v1::Spec& spec, bool adds_history,
                         const std::function<absl::Status(const Client&, const v1::Spec&)>& task);

}  // namespace fpd::cli
