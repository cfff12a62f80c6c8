// Simulates a plant for a number of episodes, and records the trajectory.
#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <vector>

#include "client/simulation/plant.h"
#include "client/simulation/random.h"
#include "server/control/problem/divergence.h"

namespace fpd::simulation {

// Rollouts with equal configurations have the same initial states and noise, whatever their actions
// (common random numbers).
struct RolloutConfig {
  std::int64_t steps_per_episode = 200;
  std::int64_t episode_count = 1;
  std::int64_t max_total_steps = std::numeric_limits<std::int64_t>::max();
  bool randomize_initial_state = false;
  std::uint64_t seed = 0;
};

// One row per step, in row-major order: the measurements, the action applied after them, and the
// stage cost.
struct Trajectory {
  std::int64_t step_count() const { return std::ssize(costs); }

  std::vector<double> measurements;
  std::vector<double> actions;
  std::vector<double> costs;
  std::vector<std::int64_t> episode_indices;
  std::int64_t failure_count = 0;  // Episodes that ended early: the plant failed or diverged.
};

class Rollout {
 public:
  // `plant` and `ideal` must outlive the rollout. `ideal` has both means: see ResolveIdealMeans.
  Rollout(const Plant& plant, const Ideal& ideal, const RolloutConfig& config);

  bool IsDone() const {
    return episode_index_ >= config_.episode_count ||
           trajectory_.step_count() >= config_.max_total_steps;
  }
  // Advances the plant by one step, and starts the next episode if this one ends.
  void ApplyAction(const Vector& action);

  const Vector& measurements() const { return measurements_; }
  // Empty at the start of an episode.
  const Vector& last_action() const { return last_action_; }
  Trajectory& trajectory() { return trajectory_; }

 private:
  void StartEpisode();
  void MeasureOutputs();

  const Plant* plant_;
  const Ideal* ideal_;
  control::Divergence divergence_;
  RolloutConfig config_;
  std::int64_t episode_index_ = 0;
  std::int64_t step_index_ = 0;  // Within the episode.
  RandomGenerator random_{0, 0};
  Vector state_;
  std::deque<Vector> delayed_actions_;
  Vector outputs_;  // Without measurement noise. The cost is evaluated on these.
  Vector measurements_;
  Vector last_action_;
  Trajectory trajectory_;
};

}  // namespace fpd::simulation
