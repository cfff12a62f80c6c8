#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

#include "client/demo/experiment_setup.h"
#include "client/demo/experiments.h"
#include "client/simulation/closed_loop.h"
#include "client/simulation/trajectory_import.h"
#include "demo_specs.h"
#include "proto/support/status.h"
#include "server/control/math/dense.h"

namespace fpd::demo {
namespace {

using namespace simulation;
using control::Multiply;

constexpr int kFlightCount = 20;
constexpr int kFlightSteps = 201;  // The paper's sums run from step 0 to step 200.
constexpr int kLogEpisodeSteps = 50;
constexpr int kPlottedSteps = 50;
constexpr int kReplayTransitionCount = 200'000;
constexpr int kLazyTransitionCount = 2'000;

// The paper's total, transient and persistent costs.
using Costs = std::array<double, 3>;
constexpr Costs kPublishedLqgCosts = {3.19623, 3.10324, 0.04751};

Matrix MakePdGain(double roll, double roll_rate, double pitch, double pitch_rate) {
  return ConvertToMatrix({roll, roll_rate, 0, 0, 0, 0, pitch, pitch_rate}, /*row_count=*/2);
}

// Rejection sampling: a gain L is accepted if |(A - B L)^4096| < 1.
Matrix SampleStabilizingGain(const LinearModel& model, RandomGenerator& random) {
  while (true) {
    const std::array entries{random.SampleUniform(0.05, 1.2), random.SampleUniform(0.01, 0.2),
                             random.SampleUniform(0.05, 1.2), random.SampleUniform(0.002, 0.05)};
    Matrix gain = MakePdGain(entries[0], entries[1], entries[2], entries[3]);
    Matrix power = model.A - Multiply(model.B, gain);
    for (int i = 0; i < 12; ++i) power = Multiply(power, power);
    if (power.norm() < 1) return gain;
  }
}

// Creates the environment `name` without a model, and imports a log into it. Each episode of the
// log has its own random PD controller, and starts within `half_width` of `center`.
absl::StatusOr<v1::Spec> CreateEnvironmentWithPdLog(const Client& client,
                                                    const ExperimentSetup& setup,
                                                    const std::string& name, int transition_count,
                                                    const Vector& center, double half_width) {
  Plant plant = setup.plant;
  plant.initial_state_min = center.array() - half_width;
  plant.initial_state_max = center.array() + half_width;
  RandomGenerator random(/*seed=*/1, /*stream=*/-1);
  Matrix gain;
  const auto policy = [&](const Rollout& rollout) {
    if (rollout.last_action().size() == 0) gain = SampleStabilizingGain(setup.model, random);
    return Vector(-Multiply(gain, rollout.measurements()));
  };
  const RolloutConfig config{.steps_per_episode = kLogEpisodeSteps,
                             .episode_count = transition_count / kLogEpisodeSteps,
                             .randomize_initial_state = true,
                             .seed = 1};
  const Trajectory log = RunPolicy(policy, Rollout(plant, setup.ideal, config));
  FPD_ASSIGN_OR_RETURN(v1::Spec spec, setup.ApplySpecWithoutModel(client, name));
  FPD_RETURN_IF_ERROR(ImportTrajectory(client, name, "pd", plant, log).status());
  return spec;
}

RolloutConfig MakeFlightConfig(std::uint64_t flight_index) {
  return {.steps_per_episode = kFlightSteps, .seed = 100 + flight_index};
}

// A `horizon` of 0 selects the strategy's default.
absl::StatusOr<std::vector<Trajectory>> SimulateFlights(const Client& client,
                                                        const ExperimentSetup& setup,
                                                        const v1::Spec& spec, v1::Strategy strategy,
                                                        int horizon = 0) {
  std::vector<LoopConfig> loops;
  for (int i = 0; i < kFlightCount; ++i) {
    LoopConfig& loop =
        loops.emplace_back(MakeEphemeralOptions(strategy, v1::ACTION_MEAN, i), MakeFlightConfig(i));
    if (horizon > 0) loop.options.set_horizon(horizon);
  }
  FPD_ASSIGN_OR_RETURN(const auto results,
                       RunClosedLoops(client, spec, setup.plant, setup.ideal, loops));
  return results | std::views::transform(&LoopResult::trajectory) | std::ranges::to<std::vector>();
}

// The paper's cost has no factor of one half, so the stage costs are doubled.
Costs ComputeMeanCosts(const std::vector<Trajectory>& flights) {
  constexpr std::array<std::pair<int, int>, 3> kStepRanges = {{{0, 200}, {0, 20}, {100, 200}}};
  Costs costs{};
  for (Trajectory flight : flights) {
    flight.costs.resize(kFlightSteps, INFINITY);  // A flight that diverged has ended early.
    for (std::size_t i = 0; i < costs.size(); ++i) {
      const auto [first_step, last_step] = kStepRanges[i];
      const auto begin = flight.costs.begin();
      costs[i] += 2 * std::reduce(begin + first_step, begin + last_step + 1) / kFlightCount;
    }
  }
  return costs;
}

class HelicopterSectionBuilder {
 public:
  explicit HelicopterSectionBuilder(const std::vector<Trajectory>& lqg_flights)
      : lqg_costs_(ComputeMeanCosts(lqg_flights)) {
    section_.text = fmt::format(
        "Costs over LQG's, in {} flights on the same noise. LQG's own are {:.4g}; the paper's, "
        "{:.4g}.",
        kFlightCount, fmt::join(lqg_costs_, ", "), fmt::join(kPublishedLqgCosts, ", "));
  }

  void AddRow(const std::string& label, const std::vector<Trajectory>& flights,
              const std::optional<Costs>& published_costs) {
    std::vector<std::string>& row = section_.table.emplace_back(1, label);
    const Costs costs = ComputeMeanCosts(flights);
    for (int i = 0; i < 3; ++i) row.push_back(fmt::format("{:.3f}", costs[i] / lqg_costs_[i]));
    for (int i = 0; i < 3; ++i) {
      row.push_back(published_costs
                        ? fmt::format("{:.3f}", (*published_costs)[i] / kPublishedLqgCosts[i])
                        : "-");
    }
  }

  void PlotFlight(const std::string& label, const Trajectory& flight) {
    std::vector<report::Chart>& charts = section_.charts;
    for (report::Chart& chart : charts) chart.series.push_back({.name = label});
    for (int k = 0; k < std::min<int>(flight.step_count(), kPlottedSteps); ++k) {
      charts[0].series.back().y.push_back(flight.measurements[4 * k]);
      charts[1].series.back().y.push_back(flight.measurements[4 * k + 2]);
      charts[2].series.back().y.push_back(flight.actions[2 * k]);
      charts[3].series.back().y.push_back(flight.actions[2 * k + 1]);
    }
  }

  const report::Section& section() const { return section_; }

 private:
  Costs lqg_costs_;
  report::Section section_{
      .title = "Guy, Fakhimi Derakhshan and Štěch: lazy FPD on a helicopter",
      .table = {{"", "total", "transient", "persistent", "paper: total", "transient",
                 "persistent"}},
      .charts = {
          {.title = "roll"}, {.title = "pitch"}, {.title = "lateral"}, {.title = "longitudinal"}}};
};

}  // namespace

absl::StatusOr<report::Section> RunHelicopterExperiment(const Client& client) {
  FPD_ASSIGN_OR_RETURN(auto setup, ExperimentSetup::ApplySpec(client, kHelicopterSpec));
  setup.plant.initial_state = ConvertToVector({0.75, 0, -0.5, 1});

  FPD_ASSIGN_OR_RETURN(const auto lqg_flights,
                       SimulateFlights(client, setup, setup.spec, v1::STRATEGY_EXACT));
  HelicopterSectionBuilder builder(lqg_flights);
  builder.AddRow("LQG (exact)", lqg_flights, kPublishedLqgCosts);
  builder.PlotFlight("LQG", lqg_flights[0]);

  const Policy pd_policy =
      CreatePdPolicy(setup.spec.environment(), setup.ideal, MakePdGain(0.5, 0.1, 0.5, 0.02));
  std::vector<Trajectory> pd_flights(kFlightCount);
  for (int i = 0; i < kFlightCount; ++i) {
    pd_flights[i] = RunPolicy(pd_policy, {setup.plant, setup.ideal, MakeFlightConfig(i)});
  }
  builder.AddRow("PD", pd_flights, Costs{6.53832, 6.37771, 0.08482});
  builder.PlotFlight("PD", pd_flights[0]);

  FPD_ASSIGN_OR_RETURN(
      const v1::Spec replay_spec,
      CreateEnvironmentWithPdLog(client, setup, "helicopter-near", kReplayTransitionCount,
                                 setup.plant.initial_state, /*half_width=*/0.25));
  for (const auto& [horizon, published_costs] : {std::pair{1, Costs{3.50326, 3.19382, 0.11641}},
                                                 std::pair{2, Costs{3.46451, 3.22531, 0.09185}},
                                                 std::pair{5, Costs{3.38828, 3.20451, 0.07306}},
                                                 std::pair{10, Costs{3.34851, 3.21622, 0.06081}}}) {
    FPD_ASSIGN_OR_RETURN(const auto flights,
                         SimulateFlights(client, setup, replay_spec, v1::STRATEGY_REPLAY, horizon));
    builder.AddRow(fmt::format("replay, h = {}", horizon), flights, published_costs);
    if (horizon == 10) builder.PlotFlight("replay, h = 10", flights[0]);
  }

  FPD_ASSIGN_OR_RETURN(
      const v1::Spec lazy_spec,
      CreateEnvironmentWithPdLog(client, setup, "helicopter-scattered", kLazyTransitionCount,
                                 Vector::Zero(4), /*half_width=*/1));
  FPD_ASSIGN_OR_RETURN(const auto lazy_flights,
                       SimulateFlights(client, setup, lazy_spec, v1::STRATEGY_LAZY));
  builder.AddRow("lazy, 1% of the data", lazy_flights, std::nullopt);
  builder.PlotFlight("lazy", lazy_flights[0]);
  return builder.section();
}

}  // namespace fpd::demo
