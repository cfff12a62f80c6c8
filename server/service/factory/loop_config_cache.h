// Converts an environment revision to the control loop's configuration.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "server/control/loop/control_loop.h"
#include "server/service/spec/validated_environment.h"

namespace fpd::service {

// Includes a stability test of the environment's model, which takes milliseconds for a large one.
std::shared_ptr<const control::ControlLoopConfig> CreateLoopConfig(
    const ValidatedEnvironment& environment);

// Lets the sessions on one environment snapshot share one configuration. Thread-safe. It holds only
// weak references.
class LoopConfigCache {
 public:
  std::shared_ptr<const control::ControlLoopConfig> FindOrCreate(
      const std::shared_ptr<const ValidatedEnvironment>& environment);

 private:
  struct Entry {
    std::weak_ptr<const ValidatedEnvironment> environment;
    std::weak_ptr<const control::ControlLoopConfig> config;
  };

  std::mutex mutex_;
  std::map<int64_t, Entry> entries_;  // The latest request for each environment id.
};

}  // namespace fpd::service
