// The data that is stored for each step of a session.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fpd/v1/step.pb.h"

namespace fpd::storage {

// An accepted step, with everything needed to learn from it, export it and replay it.
struct StepRecord {
  int64_t step = 0;
  int64_t episode = 0;  // Step numbers are consecutive within an episode.
  double time = 0;
  std::vector<double> states;  // As measured; NaN where missing.
  std::vector<double> disturbances;
  // The action applied before this observation. It is empty only on a session's first step.
  std::vector<double> applied;
  std::vector<double> advised;   // The action returned for this observation.
  std::vector<double> setpoint;  // The active setpoint.
  std::vector<double> preview;   // Future setpoints, row-major; usually empty.
  std::string ideal;
  int64_t ideal_version = 0;
  v1::Status status = v1::STATUS_OK;
  bool manual = false;
  bool setpoint_override = false;  // `setpoint` came from a step, not from the ideal.
  bool learn = true;               // As requested by the client.
  bool faulty = false;  // A measurement failed validation. Learners skip the step, as with !learn.
};

}  // namespace fpd::storage
