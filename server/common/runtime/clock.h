#pragma once

#include <chrono>

namespace fpd::runtime {

// Returns the wall-clock time in seconds since the Unix epoch.
inline double GetUnixTime() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace fpd::runtime
