#pragma once

#include <string>

#include "client/cli/command.h"

namespace fpd::cli {

// Connects to `server`, runs `action`, prints any error, and returns the exit code.
int DispatchCommand(const Command::Action& action, const std::string& server, bool json);

}  // namespace fpd::cli
