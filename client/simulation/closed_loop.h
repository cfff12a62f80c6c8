// Closed-loop simulation: simulated plants controlled by sessions on a real server.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "client/simulation/policies.h"
#include "fpd/client.h"

namespace fpd::simulation {

struct LoopConfig {
  v1::SessionOptions options;
  RolloutConfig rollout;
  // If set, it chooses the actions, and the session only learns from them.
  Policy behavior_policy;
};

struct LoopResult {
  struct Warning {
    std::int64_t step_count = 0;
    std::string first_note;
  };

  Trajectory trajectory;
  v1::Session session;
  v1::Decision last_decision;
  std::map<v1::Status, Warning> warnings;  // For each status other than OK.
};

// Receives the index of each completed round, in which every unfinished loop takes one step.
using ProgressCallback = std::function<void(std::int64_t round_index)>;

// Opens a session of `spec` with the options of each loop, steps them in lockstep until their
// rollouts end, and closes them. `ideal` has both means, and defines the recorded costs.
absl::StatusOr<std::vector<LoopResult>> RunClosedLoops(
    const Client& client, v1::Spec spec, const Plant& plant, const Ideal& ideal,
    const std::vector<LoopConfig>& loops, const ProgressCallback& report_progress = nullptr);

}  // namespace fpd::simulation
