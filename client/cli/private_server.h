// A temporary fpd-server, for commands that run without one or must not modify it.
#pragma once

#include <functional>

#include "client/cli/command.h"

namespace fpd::cli {

using ClientTask = std::function<absl::Status(const Client&)>;

// Runs `task` against a new server with a temporary directory and a free port. The server and its
// directory are removed afterwards, even if this process is killed.
absl::Status RunWithPrivateServer(const ClientTask& task);

// Runs `task` against the context's server. If none was specified and the default address is
// unreachable, it uses a private server.
absl::Status RunWithAvailableServer(const CommandContext& context, const ClientTask& task);

}  // namespace fpd::cli
