// The assertion of the fuzz targets.
#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace fpd::fuzz {

// Aborts unless `condition` is true, which makes libFuzzer save the input.
inline void CheckInvariant(bool condition, std::string_view description,
                           std::string_view details = "") {
  if (condition) return;
  fmt::print(stderr, "invariant violated: {}\n{}\n", description, details);
  std::abort();
}

}  // namespace fpd::fuzz
