#include "tests/support/control/nonlinear_plants.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numbers>
#include <utility>

#include "server/control/math/random.h"
#include "server/control/problem/action_limits.h"

namespace fpd::control::lazy_fixture {
namespace {

using std::numbers::pi;

// A plant with one action and a diagonal ideal.
Plant CreateSingleActionPlant(std::string name, double min_action, double max_action,
                              const Vector& setpoint, const Vector& precision, double action_mean,
                              double action_precision) {
  const Index output_count = setpoint.size();
  Plant plant{.name = std::move(name), .noise_std = Vector::Zero(2)};
  plant.config = {
      .signals = {output_count, 1, 0},
      .limits = CreateUnboundedLimits(1),
      .ideal = {{setpoint, precision.asDiagonal(), Matrix::Zero(output_count, output_count)},
                {MakeVector({action_mean}), MakeVector({action_precision}),
                 Matrix::Zero(1, output_count)}},
      .options = {.sample = false, .offset_free = false}};
  plant.config.limits.min[0] = min_action;
  plant.config.limits.max[0] = max_action;
  return plant;
}

// Returns the dynamics of a plant with two states, by `substep_count` Euler steps per `period`.
template <typename VectorField>
auto DiscretizeByEuler(double period, int substep_count, VectorField vector_field) {
  return [=](const Vector& state, const Vector& action) {
    Vector x = state;
    for (int substep = 0; substep < substep_count; ++substep) {
      const std::array<double, 2> derivative = vector_field(x[0], x[1], action[0]);
      x[0] += period / substep_count * derivative[0];
      x[1] += period / substep_count * derivative[1];
    }
    return x;
  };
}

Vector StepPendulum(const Vector& state, const Vector& torque) {
  const double rate =
      std::clamp(state[1] + 0.75 * std::sin(state[0]) + 0.15 * torque[0], -8.0, 8.0);
  return MakeVector({std::remainder(state[0] + 0.05 * rate, 2 * pi), rate});
}

}  // namespace

double SampleUniform(RandomEngine& random, double min, double max) {
  return min + (max - min) * std::ldexp(static_cast<double>(random() >> 11), -53);
}

double SampleNormal(RandomEngine& random) {
  const double radius_uniform = 1 - SampleUniform(random, 0, 1);
  return TransformBoxMuller(radius_uniform, SampleUniform(random, 0, 1))[0];
}

Vector MakeVector(std::initializer_list<double> values) {
  return Vector::Map(values.begin(), std::ssize(values));
}

Vector Plant::SampleInitialState(RandomEngine& random) const {
  Vector state(min_initial_state.size());
  for (Index i = 0; i < state.size(); ++i) {
    state[i] = SampleUniform(random, min_initial_state[i], max_initial_state[i]);
  }
  return state;
}

Vector Plant::SampleNextState(const Vector& state, const Vector& action,
                              RandomEngine& random) const {
  Vector next = dynamics(state, action);
  for (Index i = 0; i < next.size(); ++i) next[i] += noise_std[i] * SampleNormal(random);
  return next;
}

double Plant::ComputeCost(const Vector& next_state, const Vector& action) const {
  const auto compute_cost = [](const GaussianIdeal& ideal, Vector value) {
    if (ideal.mean) value -= *ideal.mean;
    return value.dot(ideal.precision.lazyProduct(value));
  };
  return compute_cost(config.ideal.state, output_function(next_state)) +
         compute_cost(config.ideal.action, action);
}

Plant CreateHelicopter() {
  Matrix A(4, 4);
  A << 1, 0.021, 0, 0.0002, 0, 0.99, 0, 0.025, 0, -0.0013, 1, 0.02, 0, -0.182, 0, 0.848;
  Matrix B(4, 2);
  B << 0.06, 0.0032, 4.75, 0.45, -0.0098, 0.313, -1.18, 27.356;
  return {.name = "helicopter",
          .dynamics = [A, B](const Vector& x, const Vector& a) { return Vector(A * x + B * a); },
          .min_initial_state = MakeVector({-1, -2, -1, -2}),
          .max_initial_state = MakeVector({1, 2, 1, 2}),
          .noise_std = Vector::Constant(4, 0.008),
          .config = {.signals = {4, 2, 0},
                     .limits = CreateUnboundedLimits(2),
                     .ideal = {{{}, MakeVector({1, 0, 1, 0}).asDiagonal(), Matrix::Zero(4, 4)},
                               {{}, Matrix::Identity(2, 2), Matrix::Zero(2, 4)}},
                     .options = {.sample = false}},
          .trial_steps = 200};
}

Plant CreatePendulum() {
  Plant plant = CreateSingleActionPlant("pendulum", -2, 2, MakeVector({1, 0, 0}),
                                        MakeVector({2, 2, 0.1}), 0, 0.001);
  plant.dynamics = StepPendulum;
  plant.output_function = [](const Vector& x) {
    return MakeVector({std::cos(x[0]), std::sin(x[0]), x[1]});
  };
  plant.min_initial_state = MakeVector({-pi, -1});
  plant.max_initial_state = -plant.min_initial_state;
  plant.trial_steps = 200;
  return plant;
}

Plant CreateWrappedPendulum() {
  Plant plant = CreateSingleActionPlant("wrapped pendulum", -2, 2, MakeVector({0, 0}),
                                        MakeVector({1, 0.1}), 0, 0.001);
  plant.dynamics = StepPendulum;
  plant.min_initial_state = MakeVector({-pi, -1});
  plant.max_initial_state = -plant.min_initial_state;
  plant.trial_steps = 200;
  return plant;
}

Plant CreateCartPole() {
  Plant plant = CreateSingleActionPlant("cart-pole", 0, 1, Vector::Zero(4),
                                        MakeVector({1, 1, 10, 1}), 0.5, 0.1);
  plant.config.limits.choices = MakeVector({0, 1});
  plant.dynamics = [](const Vector& x, const Vector& a) {
    const double specific_force = (20 * a[0] - 10 + 0.05 * x[3] * x[3] * std::sin(x[2])) / 1.1;
    const double cosine = std::cos(x[2]);
    const double angular_acceleration = (9.8 * std::sin(x[2]) - cosine * specific_force) /
                                        (0.5 * (4.0 / 3 - 0.1 * cosine * cosine / 1.1));
    return Vector(
        x + 0.02 * MakeVector({x[1], specific_force - 0.05 * angular_acceleration * cosine / 1.1,
                               x[3], angular_acceleration}));
  };
  plant.max_initial_state = Vector::Constant(4, 0.05);
  plant.min_initial_state = -plant.max_initial_state;
  plant.noise_std.setZero(4);
  plant.trial_steps = 500;
  return plant;
}

Plant CreateTanks() {
  Plant plant = CreateSingleActionPlant("tanks", 0, 1, MakeVector({0, 0.25}), MakeVector({0, 100}),
                                        0.25, 0.5);
  plant.dynamics = DiscretizeByEuler(1, 2, [](double upper, double lower, double pump) {
    const double transfer_flow = 0.04 * std::sqrt(std::max(0.0, upper));
    return std::array{0.08 * pump - transfer_flow,
                      transfer_flow - 0.04 * std::sqrt(std::max(0.0, lower))};
  });
  plant.min_initial_state = MakeVector({0.02, 0.02});
  plant.max_initial_state = MakeVector({1, 1});
  plant.noise_std = MakeVector({0.001, 0.001});
  plant.mean_hold_steps = 10;
  return plant;
}

Plant CreateReactor() {
  Plant plant = CreateSingleActionPlant("reactor", 280, 320, MakeVector({0.5, 350}),
                                        MakeVector({100, 0.01}), 300, 0.002);
  plant.dynamics =
      DiscretizeByEuler(0.05, 10, [](double concentration, double temperature, double coolant) {
        const double reaction_rate =
            concentration * std::min(100.0, 7.2e10 * std::exp(-8750 / temperature));
        return std::array{
            1 - concentration - reaction_rate,
            350 - temperature + 209.2 * reaction_rate + 2.092 * (coolant - temperature)};
      });
  plant.min_initial_state = MakeVector({0.3, 325});
  plant.max_initial_state = MakeVector({0.8, 355});
  plant.noise_std = MakeVector({0.001, 0.05});
  plant.mean_hold_steps = 4;
  return plant;
}

Plant CreateDuffing() {
  Plant plant = CreateSingleActionPlant("Duffing", -0.3, 0.3, MakeVector({1, 0}),
                                        MakeVector({1, 0.1}), 0, 0.1);
  plant.dynamics = DiscretizeByEuler(0.2, 8, [](double x, double rate, double force) {
    return std::array{rate, x - x * x * x - 0.15 * rate + force};
  });
  plant.min_initial_state = MakeVector({-1.6, -0.8});
  plant.max_initial_state = -plant.min_initial_state;
  plant.noise_std = MakeVector({0.003, 0.003});
  return plant;
}

Plant CreateVanDerPol() {
  Plant plant =
      CreateSingleActionPlant("Van der Pol", -1, 1, MakeVector({0, 0}), MakeVector({1, 1}), 0, 1);
  plant.dynamics = DiscretizeByEuler(0.1, 4, [](double x, double rate, double force) {
    return std::array{rate, (1 - x * x) * rate - x + force};
  });
  plant.min_initial_state = MakeVector({-2.5, -2.5});
  plant.max_initial_state = -plant.min_initial_state;
  plant.noise_std = MakeVector({0.01, 0.01});
  return plant;
}

Plant CreateValve() {
  Plant plant =
      CreateSingleActionPlant("valve", 0, 1, MakeVector({0, 0.25}), MakeVector({0, 10}), 0.6, 0.1);
  plant.dynamics = DiscretizeByEuler(0.2, 1, [](double flow, double level, double opening) {
    return std::array{std::pow(std::max(0.0, opening - 0.2) / 0.8, 2) - flow, (flow - level) / 2};
  });
  plant.min_initial_state = MakeVector({0, 0});
  plant.max_initial_state = MakeVector({1, 1});
  plant.noise_std = MakeVector({0.003, 0.003});
  plant.mean_hold_steps = 5;
  return plant;
}

Episode RecordEpisode(const Plant& plant, Vector state, int step_count, const ControlLaw& law,
                      RandomEngine& random) {
  const SignalDimensions& signals = plant.config.signals;
  Episode episode{RowMatrix(step_count + 1, signals.output_count), RowMatrix(step_count + 1, 0),
                  RowMatrix(step_count, signals.action_count)};
  for (int step = 0; step < step_count; ++step) {
    episode.outputs.row(step) = plant.output_function(state);
    const Vector action = law(step, state);
    episode.actions.row(step) = action;
    state = plant.SampleNextState(state, action, random);
  }
  episode.outputs.row(step_count) = plant.output_function(state);
  return episode;
}

std::vector<Episode> RecordRandomHistory(const Plant& plant, int transition_count,
                                         RandomEngine& random, int episode_steps) {
  const ActionLimits& limits = plant.config.limits;
  Vector action(limits.min.size());
  const ControlLaw law = [&](int step, const Vector& /*state*/) {
    if (step > 0 && random() % plant.mean_hold_steps != 0) return action;
    for (Index i = 0; i < action.size(); ++i) {
      action[i] = SampleUniform(random, limits.min[i], limits.max[i]);
    }
    ProjectAction(limits, {}, action);
    return action;
  };
  std::vector<Episode> history;
  for (int remaining_count = transition_count; remaining_count > 0;
       remaining_count -= episode_steps) {
    history.push_back(
        RecordEpisode(plant, plant.SampleInitialState(random), episode_steps, law, random));
  }
  return history;
}

std::vector<Episode> RecordPdHistory(const Plant& plant, int transition_count,
                                     RandomEngine& random) {
  std::vector<Episode> history;
  while (50 * std::ssize(history) < transition_count) {
    const Vector gain =
        MakeVector({SampleUniform(random, 0.05, 1.2), SampleUniform(random, 0.01, 0.2),
                    SampleUniform(random, 0.05, 1.2), SampleUniform(random, 0.002, 0.05)});
    const ControlLaw pd_law = [&](int /*step*/, const Vector& x) {
      return MakeVector({-gain.head(2).dot(x.head(2)), -gain.tail(2).dot(x.tail(2))});
    };
    Episode episode = RecordEpisode(plant, plant.SampleInitialState(random), 50, pd_law, random);
    if (episode.outputs.bottomRows(10).cwiseAbs().maxCoeff() < 3) {
      history.push_back(std::move(episode));
    }
  }
  return history;
}

Vector SimulateCosts(const Plant& plant, Vector state, const ControlLaw& law, uint64_t seed) {
  RandomEngine random(seed);
  Vector costs(plant.trial_steps);
  for (int step = 0; step < plant.trial_steps; ++step) {
    const Vector action = law(step, state);
    state = plant.SampleNextState(state, action, random);
    costs[step] = plant.ComputeCost(state, action);
  }
  return costs;
}

ControlLaw ComputeOptimalControlLaw(const Plant& plant, const Vector& min_state,
                                    const Vector& max_state, int grid_size) {
  // The cost of a transition, and the grid cell and position within it of the next state.
  struct Successor {
    float cost;
    int cell;
    std::array<float, 2> fractions;
  };
  const auto compute_successor = [=](const Vector& state, const Vector& action) {
    const Vector next = plant.dynamics(state, action);
    Successor successor{static_cast<float>(plant.ComputeCost(next, action)), 0, {}};
    for (int i = 0; i < 2; ++i) {
      const double coordinate =
          std::clamp((next[i] - min_state[i]) / (max_state[i] - min_state[i]), 0.0, 0.999999) *
          (grid_size - 1);
      successor.cell = successor.cell * grid_size + static_cast<int>(coordinate);
      successor.fractions[i] = static_cast<float>(coordinate - std::floor(coordinate));
    }
    return successor;
  };
  const auto values = std::make_shared<std::vector<float>>(grid_size * grid_size);
  // The cost plus the bilinear interpolation of `values`.
  const auto compute_action_value = [values, grid_size](const Successor& successor) {
    const auto [row_fraction, column_fraction] = successor.fractions;
    const float* row = &(*values)[successor.cell];
    const float* next_row = row + grid_size;
    const float lower = row[0] + column_fraction * (row[1] - row[0]);
    const float upper = next_row[0] + column_fraction * (next_row[1] - next_row[0]);
    return successor.cost + lower + row_fraction * (upper - lower);
  };
  const auto create_action_grid = [&limits = plant.config.limits](int count) {
    return limits.choices.rows() > 0 ? Vector(limits.choices)
                                     : Vector::LinSpaced(count, limits.min[0], limits.max[0]);
  };

  const Vector coarse_actions = create_action_grid(15);
  std::vector<Successor> successors;
  for (int row = 0; row < grid_size; ++row) {
    for (int column = 0; column < grid_size; ++column) {
      const Vector state =
          min_state + MakeVector({1.0 * row, 1.0 * column}).cwiseProduct(max_state - min_state) /
                          (grid_size - 1);
      for (const double action : coarse_actions) {
        successors.push_back(compute_successor(state, MakeVector({action})));
      }
    }
  }
  for (int sweep = 0; sweep < plant.trial_steps; ++sweep) {
    std::vector<float> next_values(values->size(), INFINITY);
    auto successor = successors.begin();
    for (float& value : next_values) {
      for (Index i = 0; i < coarse_actions.size(); ++i) {
        value = std::min(value, compute_action_value(*successor++));
      }
    }
    *values = std::move(next_values);
  }
  return [=, fine_actions = create_action_grid(61)](int /*step*/, const Vector& state) {
    return MakeVector({*std::ranges::min_element(fine_actions, {}, [&](double action) {
      return compute_action_value(compute_successor(state, MakeVector({action})));
    })});
  };
}

}  // namespace fpd::control::lazy_fixture
