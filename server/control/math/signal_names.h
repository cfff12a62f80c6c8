// How status messages and errors refer to a signal.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "server/control/math/types.h"

namespace fpd::control {

// The user's names for the signals of one kind. Trailing signals may have none.
using SignalNames = std::vector<std::string>;

// Returns the quoted name, "'temperature'", or else `kind` and the 1-based position, "state 3".
inline std::string GetSignalName(const SignalNames& names, std::string_view kind, Index index) {
  return index < std::ssize(names) ? fmt::format("'{}'", names[index])
                                   : fmt::format("{} {}", kind, index + 1);
}

}  // namespace fpd::control
