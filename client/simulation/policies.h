// Controllers that need no server. They generate logs and serve as baselines.
#pragma once

#include <cstdint>
#include <functional>

#include "client/simulation/rollout.h"
#include "fpd/v1/environment.pb.h"

namespace fpd::simulation {

// Returns the next action of a rollout.
using Policy = std::function<Vector(const Rollout&)>;

// Both policies satisfy the limits of `environment`. `ideal` has both means.

// Samples uniformly from the finite action set or the action range. An action that has neither is
// sampled from `ideal`.
Policy CreateRandomPolicy(const v1::Environment& environment, const Ideal& ideal,
                          std::uint64_t seed);
// action mean - gain (measurements - setpoint), plus zero-mean dither whose standard deviation is
// `dither_fraction` times that of the random policy.
Policy CreatePdPolicy(const v1::Environment& environment, const Ideal& ideal, const Matrix& gain,
                      double dither_fraction = 0, std::uint64_t seed = 0);

// Runs `rollout` to its end.
Trajectory RunPolicy(const Policy& policy, Rollout rollout);

}  // namespace fpd::simulation
