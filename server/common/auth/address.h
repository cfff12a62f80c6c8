// Parsing of HOST:PORT listen addresses.
#pragma once

#include <string>
#include <string_view>

#include "proto/support/status.h"

namespace fpd::auth {

struct Address {
  std::string host;  // Without an IPv6 address's brackets.
  int port = 0;
};

// `flag` names the command-line flag in the error message.
absl::StatusOr<Address> ParseAddress(std::string_view flag, std::string_view text);

}  // namespace fpd::auth
