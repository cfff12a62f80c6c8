#include "server/common/auth/address.h"

#include <charconv>
#include <cstdint>

namespace fpd::auth {

absl::StatusOr<Address> ParseAddress(std::string_view flag, std::string_view text) {
  const size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (is_bracketed) host = host.substr(1, host.size() - 2);

  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin() + (colon + 1), text.end(), port);
  if (colon == std::string_view::npos || error != std::errc() || end != text.end() ||
      host.empty() || (!is_bracketed && host.contains(':'))) {
    return MakeInvalidArgumentError(
        "{}: '{}' is not HOST:PORT, such as 127.0.0.1:50051 or [::1]:50051", flag, text);
  }
  return Address{std::string(host), port};
}

}  // namespace fpd::auth
