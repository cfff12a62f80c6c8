// The command line of fpd-server. Each flag can also come from an FPD_ variable.
#pragma once

#include <functional>

#include "server/app/settings.h"

namespace fpd::app {

// Initializes logging, then runs a subcommand or calls `serve` with validated settings. Returns the
// exit code.
int RunCommandLine(int argc, char** argv,
                   const std::function<absl::Status(const Settings&)>& serve);

}  // namespace fpd::app
