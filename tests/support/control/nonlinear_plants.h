// Simulated plants for `lazy` and `replay`, each with a control task, and rollouts on them.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "server/control/math/types.h"
#include "server/control/model/transition.h"
#include "server/control/strategy/strategy.h"

namespace fpd::control::lazy_fixture {

using RandomEngine = std::mt19937_64;

// Unlike the standard distributions, these give the same values with every standard library.
double SampleUniform(RandomEngine& random, double min, double max);
double SampleNormal(RandomEngine& random);

Vector MakeVector(std::initializer_list<double> values);

struct Plant {
  Vector SampleInitialState(RandomEngine& random) const;
  Vector SampleNextState(const Vector& state, const Vector& action, RandomEngine& random) const;
  // The quadratic forms of config.ideal: twice the stage cost, for an ideal without feedback.
  double ComputeCost(const Vector& next_state, const Vector& action) const;

  std::string name;
  // Returns the next state, without noise.
  std::function<Vector(const Vector& state, const Vector& action)> dynamics;
  std::function<Vector(const Vector& state)> output_function = [](const Vector& x) { return x; };
  Vector min_initial_state;
  Vector max_initial_state;
  Vector noise_std;  // Of the process noise on each state.
  StrategyConfig config;
  int trial_steps = 100;
  int mean_hold_steps = 1;  // The mean duration of a random action in RecordRandomHistory.
};

Plant CreateHelicopter();
Plant CreatePendulum();         // The outputs are (cos θ, sin θ, dθ/dt).
Plant CreateWrappedPendulum();  // The outputs are (θ in [-π, π], dθ/dt).
Plant CreateCartPole();         // The action set is {0, 1}.
Plant CreateTanks();
Plant CreateReactor();  // A stirred-tank reactor; the setpoint is its unstable steady state.
Plant CreateDuffing();  // A double well; the setpoint is the right one.
Plant CreateVanDerPol();
Plant CreateValve();  // The action has a dead zone and a square-law characteristic.

using ControlLaw = std::function<Vector(int step, const Vector& state)>;

Episode RecordEpisode(const Plant& plant, Vector state, int step_count, const ControlLaw& law,
                      RandomEngine& random);

// Returns episodes under uniformly random, piecewise constant actions.
std::vector<Episode> RecordRandomHistory(const Plant& plant, int transition_count,
                                         RandomEngine& random, int episode_steps = 50);
// Returns stable episodes of the helicopter under PD controllers with random gains.
std::vector<Episode> RecordPdHistory(const Plant& plant, int transition_count,
                                     RandomEngine& random);

// Returns the cost of each step of one trial. The noise depends only on `seed`.
Vector SimulateCosts(const Plant& plant, Vector state, const ControlLaw& law, uint64_t seed);

// Value iteration on the true dynamics of a plant with two states and one action, on a grid of
// `grid_size` points per axis.
ControlLaw ComputeOptimalControlLaw(const Plant& plant, const Vector& min_state,
                                    const Vector& max_state, int grid_size);

}  // namespace fpd::control::lazy_fixture
