// Stores a simulated trajectory on the server, where strategies can learn from it.
#pragma once

#include <string>

#include "client/simulation/rollout.h"
#include "fpd/client.h"

namespace fpd::simulation {

// Adds `trajectory` to the history of `environment`, as an import called `name`.
absl::StatusOr<v1::ImportResponse> ImportTrajectory(const Client& client,
                                                    const std::string& environment,
                                                    const std::string& name, const Plant& plant,
                                                    const Trajectory& trajectory);

}  // namespace fpd::simulation
