// fpd simulate.
#include <absl/strings/ascii.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "client/cli/commands.h"
#include "client/cli/isolated_run.h"
#include "client/cli/output.h"
#include "client/cli/requests.h"
#include "client/cli/simulation_results.h"
#include "client/simulation/steady_state.h"
#include "client/simulation/trajectory_import.h"

namespace fpd::cli {
namespace {

using simulation::Plant;

constexpr double kMaxStoredValues = 2e8;  // All trajectories stay in memory.
constexpr std::int64_t kLogEpisodeSteps = 50;
constexpr double kDefaultLogDither = 0.2;

struct SimulateOptions {
  std::string spec;
  std::string plant;
  std::vector<std::string> strategies;
  std::string action;
  std::int64_t steps = 200;
  std::int64_t episodes = 1;
  std::optional<std::int64_t> seed;
  std::vector<double> start;
  std::vector<double> disturbances;
  std::vector<double> gain;
  std::optional<double> dither;
  std::int64_t log_steps = 0;
  std::string log_policy = "random";
  bool record = false;
  std::string report;
};

bool IsBaselinePolicy(const std::string& name) { return name == "random" || name == "pd"; }

// Returns STRATEGY_UNSPECIFIED for an unknown name.
v1::Strategy ParseStrategy(const std::string& name) {
  v1::Strategy strategy = v1::STRATEGY_UNSPECIFIED;
  v1::Strategy_Parse("STRATEGY_" + absl::AsciiStrToUpper(name), &strategy);
  return strategy;
}

absl::Status CheckOptions(const SimulateOptions& options) {
  if (options.steps < 1) {
    return MakeInvalidArgumentError("--steps: must be at least 1, not {}", options.steps);
  }
  if (options.episodes < 1) {
    return MakeInvalidArgumentError("--episodes: must be at least 1, not {}", options.episodes);
  }
  if (options.log_steps < 0) {
    return MakeInvalidArgumentError("--log: must not be negative, but is {}", options.log_steps);
  }
  if (options.seed.value_or(0) < 0) {
    return MakeInvalidArgumentError("--seed: must not be negative, but is {}", *options.seed);
  }
  if (const double fraction = options.dither.value_or(0);
      std::isnan(fraction) || fraction < 0 || fraction > 1) {
    return MakeInvalidArgumentError("--dither: must be from 0 to 1, not {}", fraction);
  }
  if (!IsBaselinePolicy(options.log_policy)) {
    return MakeInvalidArgumentError("--log-under: must be random or pd, not '{}'",
                                    options.log_policy);
  }
  if (!options.action.empty() && options.action != "sample" && options.action != "mean") {
    return MakeInvalidArgumentError("--action: must be sample or mean, not '{}'", options.action);
  }
  for (const std::string& name : options.strategies) {
    if (IsBaselinePolicy(name) || ParseStrategy(name) != v1::STRATEGY_UNSPECIFIED) continue;
    return MakeInvalidArgumentError(
        "--strategy: '{}' is not exact, approximate, adaptive, replay, lazy, random or pd", name);
  }
  return absl::OkStatus();
}

// Empty `values` mean that the option was not given.
absl::Status CheckOptionValues(const char* option, const std::vector<double>& values,
                               std::int64_t size) {
  if (!values.empty() && std::ssize(values) != size) {
    return MakeInvalidArgumentError("{}: has {} numbers, but needs {}", option, values.size(),
                                    size);
  }
  const bool is_finite =
      std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
  return is_finite ? absl::OkStatus() : MakeInvalidArgumentError("{}: must be finite", option);
}

// Validates the model of another spec locally; the user's server does not store it.
absl::StatusOr<simulation::PlantModel> LoadPlantModel(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(path, error)) {
    return MakeInvalidArgumentError("--plant: '{}' is not a file, nor {}", path,
                                    simulation::kBuiltInPlantNames);
  }
  FPD_ASSIGN_OR_RETURN(const v1::Spec spec, LoadSpec(path));
  if (!spec.environment().has_model()) {
    return MakeInvalidArgumentError("{}: has no environment.model", path);
  }
  auto model = simulation::ConvertModel(spec.environment());
  if (model.ok()) return model;
  return MakeInvalidArgumentError("{}: {}", path, GetErrorMessage(model.status()));
}

absl::StatusOr<Plant> CreatePlant(const SimulateOptions& options,
                                  const v1::Environment& environment) {
  if (std::optional<Plant> plant = simulation::CreateBuiltInPlant(options.plant)) return *plant;
  if (options.plant.empty() && !environment.has_model()) {
    return MakeFailedPreconditionError(
        "environment {} has no model to simulate; give --plant a spec that has one, or {}",
        environment.name(), simulation::kBuiltInPlantNames);
  }
  FPD_ASSIGN_OR_RETURN(const auto model, options.plant.empty()
                                             ? simulation::ConvertModel(environment)
                                             : LoadPlantModel(options.plant));
  std::vector<double> disturbances = options.disturbances;
  FPD_RETURN_IF_ERROR(CheckOptionValues("--disturbances", disturbances, model.equations.E.cols()));
  disturbances.resize(model.equations.E.cols());
  return simulation::CreateLinearPlant(model, simulation::ConvertToVector(disturbances));
}

absl::Status CheckSignalCounts(const Plant& plant, const v1::Environment& environment) {
  const auto state_count = plant.compute_outputs(plant.initial_state).size();
  if (state_count == environment.states_size() &&
      plant.action_count() == environment.actions_size() &&
      plant.disturbances.size() == environment.disturbances_size()) {
    return absl::OkStatus();
  }
  return MakeFailedPreconditionError(
      "--plant: has {} states, {} actions and {} disturbances, but {} has {}, {} and {}",
      state_count, plant.action_count(), plant.disturbances.size(), environment.name(),
      environment.states_size(), environment.actions_size(), environment.disturbances_size());
}

// Creates the plant for a spec, and runs each strategy on it.
class Simulator {
 public:
  Simulator(const Client& client, const SimulateOptions& options)
      : client_(client), options_(options) {}

  absl::StatusOr<SimulationResults> RunAll(const v1::Spec& spec) && {
    FPD_RETURN_IF_ERROR(PrepareSimulation(spec));
    FPD_RETURN_IF_ERROR(RecordLog());
    FPD_RETURN_IF_ERROR(RunStrategies());
    // The baselines run last, so that no strategy learns from the runs that it is compared with.
    for (SimulatedRun& run : results_.runs) {
      if (!IsBaselinePolicy(run.strategy)) continue;
      FPD_ASSIGN_OR_RETURN(
          run.result.trajectory,
          RunBaselinePolicy(run.strategy, results_.rollout_config, options_.dither.value_or(0)));
      if (!options_.record) continue;
      FPD_ASSIGN_OR_RETURN(run.recorded_as, RecordTrajectory(run.strategy, run.result.trajectory));
    }
    return std::move(results_);
  }

 private:
  absl::Status PrepareSimulation(const v1::Spec& spec) {
    v1::ApplyRequest request;
    *request.mutable_spec() = spec;
    FPD_ASSIGN_OR_RETURN(const auto applied,
                         client_.Call(&v1::EnvironmentService::Stub::Apply, request));
    const v1::Environment& environment = results_.environment = applied.environment();
    spec_.mutable_environment()->set_name(environment.name());
    spec_.mutable_ideal()->set_name(applied.ideal().name());
    spec_.mutable_ideal()->set_version(applied.ideal().version());
    *spec_.mutable_session() = spec.session();

    FPD_ASSIGN_OR_RETURN(plant_, CreatePlant(options_, environment));
    FPD_RETURN_IF_ERROR(CheckSignalCounts(plant_, environment));
    const int state_count = environment.states_size();
    FPD_RETURN_IF_ERROR(CheckOptionValues("--start", options_.start, plant_.initial_state.size()));
    FPD_RETURN_IF_ERROR(
        CheckOptionValues("--gain", options_.gain, plant_.action_count() * state_count));
    const double run_count = std::max<double>(2, options_.strategies.size());
    if ((run_count * options_.steps * options_.episodes + options_.log_steps) *
            (state_count + plant_.action_count() + 2) >
        kMaxStoredValues) {
      return MakeInvalidArgumentError("--steps: the runs would hold over {:.0f} numbers",
                                      kMaxStoredValues);
    }

    const bool is_built_in = simulation::CreateBuiltInPlant(options_.plant).has_value();
    results_.plant_description = options_.plant.empty() ? "its own model" : options_.plant;
    if (is_built_in) results_.plant_description = "the built-in " + options_.plant;
    FPD_ASSIGN_OR_RETURN(const auto ideal, simulation::ConvertIdeal(applied.ideal(), environment));
    results_.ideal = simulation::ResolveIdealMeans(ideal, plant_);
    if (!is_built_in) simulation::SetDefaultInitialState(results_.ideal, plant_);
    if (!options_.start.empty()) plant_.initial_state = simulation::ConvertToVector(options_.start);
    if (!options_.gain.empty()) {
      plant_.pd_gain = simulation::ConvertToMatrix(options_.gain, plant_.action_count());
    }
    results_.rollout_config = {
        .steps_per_episode = options_.steps,
        .episode_count = options_.episodes,
        .randomize_initial_state = options_.episodes > 1 && options_.start.empty(),
        .seed = options_.seed ? *options_.seed : spec.session().seed()};
    return absl::OkStatus();
  }

  absl::StatusOr<simulation::Trajectory> RunBaselinePolicy(
      const std::string& name, const simulation::RolloutConfig& rollout_config, double dither) {
    if (name == "pd" && plant_.pd_gain.size() == 0) {
      return MakeInvalidArgumentError("pd needs --gain on this plant");
    }
    const simulation::Ideal& ideal = results_.ideal;
    return RunPolicy(
        name == "pd"
            ? simulation::CreatePdPolicy(results_.environment, ideal, plant_.pd_gain, dither,
                                         rollout_config.seed)
            : simulation::CreateRandomPolicy(results_.environment, ideal, rollout_config.seed),
        simulation::Rollout(plant_, ideal, rollout_config));
  }

  absl::StatusOr<std::string> RecordTrajectory(const std::string& name,
                                               const simulation::Trajectory& trajectory) {
    FPD_ASSIGN_OR_RETURN(const auto stored,
                         simulation::ImportTrajectory(client_, results_.environment.name(),
                                                      "simulated-" + name, plant_, trajectory));
    if (stored.duplicate()) {
      PrintDiagnostic("the history has these steps already; use another --seed for different ones");
    }
    return stored.source();
  }

  absl::Status RecordLog() {
    if (options_.log_steps == 0) return absl::OkStatus();
    const simulation::RolloutConfig rollout_config{.steps_per_episode = kLogEpisodeSteps,
                                                   .episode_count = options_.log_steps,
                                                   .max_total_steps = options_.log_steps,
                                                   .randomize_initial_state = true,
                                                   // Independent of the runs' noise.
                                                   .seed = ~results_.rollout_config.seed};
    FPD_ASSIGN_OR_RETURN(const auto trajectory,
                         RunBaselinePolicy(options_.log_policy, rollout_config,
                                           options_.dither.value_or(kDefaultLogDither)));
    return RecordTrajectory(options_.log_policy, trajectory).status();
  }

  v1::SessionOptions BuildSessionOptions(const std::string& name) const {
    v1::SessionOptions session = spec_.session();
    if (const v1::Strategy strategy = ParseStrategy(name);
        strategy != v1::STRATEGY_UNSPECIFIED && strategy != session.strategy()) {
      session.set_strategy(strategy);
      // The spec's options are for its own strategy. Clear those that this strategy rejects.
      if (strategy == v1::STRATEGY_EXACT || strategy == v1::STRATEGY_APPROXIMATE) {
        session.clear_lags();
        session.clear_sources();
      }
      if (strategy == v1::STRATEGY_EXACT || strategy == v1::STRATEGY_REPLAY) {
        session.clear_forgetting();
      }
      if (strategy == v1::STRATEGY_REPLAY) session.clear_offset_free();
    }
    if (!options_.action.empty()) {
      session.set_action(options_.action == "mean" ? v1::ACTION_MEAN : v1::ACTION_SAMPLE);
    }
    session.set_seed(results_.rollout_config.seed);
    session.set_scratch(!options_.record);
    if (options_.record) session.set_durability(v1::DURABILITY_DEFERRED);
    return session;
  }

  absl::Status RunStrategies() {
    std::vector<simulation::LoopConfig> loops;
    for (const std::string& name :
         options_.strategies.empty() ? std::vector<std::string>(1) : options_.strategies) {
      results_.runs.push_back({.strategy = name});
      if (!IsBaselinePolicy(name)) {
        loops.push_back({BuildSessionOptions(name), results_.rollout_config});
      }
    }
    if (loops.empty()) return absl::OkStatus();
    // A single strategy runs with both sampled and mean actions, because sampling increases
    // actuator movement.
    if (results_.runs.size() == 1 && options_.action.empty()) {
      v1::SessionOptions other_options = loops[0].options;
      other_options.set_action(other_options.action() == v1::ACTION_MEAN ? v1::ACTION_SAMPLE
                                                                         : v1::ACTION_MEAN);
      other_options.set_scratch(true);
      loops.push_back({other_options, results_.rollout_config});
      results_.runs.emplace_back();
    }

    ProgressIndicator progress("simulating");
    FPD_ASSIGN_OR_RETURN(
        auto loop_results,
        RunClosedLoops(client_, spec_, plant_, results_.ideal, loops, [&](auto round_index) {
          progress.Update(round_index, options_.steps * options_.episodes);
        }));
    for (auto loop_result = loop_results.begin(); SimulatedRun& run : results_.runs) {
      if (IsBaselinePolicy(run.strategy)) continue;
      run.result = std::move(*loop_result++);
      const v1::SessionOptions& effective_options = run.result.session.options();
      run.strategy = FormatEnumName(v1::Strategy_Name(effective_options.strategy()), "STRATEGY_");
      run.action = FormatEnumName(v1::Action_Name(effective_options.action()), "ACTION_");
      if (!effective_options.scratch()) run.recorded_as = run.result.session.name();
    }
    return absl::OkStatus();
  }

  const Client& client_;
  const SimulateOptions& options_;
  v1::Spec spec_;  // Refers to the applied environment and ideal by name.
  Plant plant_;
  SimulationResults results_;
};

absl::Status RunSimulation(const CommandContext& context, const SimulateOptions& options) {
  FPD_RETURN_IF_ERROR(CheckOptions(options));
  FPD_ASSIGN_OR_RETURN(const v1::Spec loaded_spec, LoadSpec(options.spec));
  if (!loaded_spec.has_ideal()) return MakeInvalidArgumentError("{}: has no `ideal`", options.spec);
  const auto task = [&](const Client& client, const v1::Spec& spec) -> absl::Status {
    FPD_ASSIGN_OR_RETURN(const SimulationResults result, Simulator(client, options).RunAll(spec));
    context.json ? fmt::print("{}\n", FormatSimulationJson(result)) : PrintSimulation(result);
    if (options.report.empty()) return absl::OkStatus();
    return WriteFile(options.report, report::RenderHtml(BuildSimulationReport(result)));
  };
  if (options.record) return task(context.client, loaded_spec);
  return RunIsolated(context, loaded_spec, /*adds_history=*/options.log_steps > 0, task);
}

}  // namespace

void AddSimulateCommand(Command root) {
  auto options = std::make_shared<SimulateOptions>();
  root.AddSubcommand(
          "simulate", "Simulate the closed loop, and report the cost",
          "fpd simulate helicopter.yaml --start 0.75,0,-0.5,1 --report helicopter.html\n"
          "fpd simulate pendulum.yaml --plant pendulum --log 4000 --strategy lazy,replay,random\n"
          "fpd simulate tanks.yaml --plant tanks --strategy pd --dither 0.2 --episodes 20 --record")
      .AddArgument("SPEC", &options->spec, "A YAML or JSON file, or - for standard input")
      .AddOption("--plant NAME_OR_FILE", &options->plant,
                 fmt::format("{}, or another spec's model. Default: the spec's own",
                             simulation::kBuiltInPlantNames))
      .AddOption(
          "--strategy NAME,...", &options->strategies,
          "Strategies to compare, including the baselines random and pd. Default: the spec's")
      .AddOption("--action sample|mean", &options->action,
                 "Default: the spec's, or both if there is only one strategy")
      .AddOption("--steps N", &options->steps, "Steps per episode. Default: 200")
      .AddOption("--episodes N", &options->episodes,
                 "With more than one, the initial states are random. Default: 1")
      .AddOption("--start X,...", &options->start, "The plant's state at the start of each episode")
      .AddOption("--disturbances D,...", &options->disturbances,
                 "Constant values of the measured disturbances. Default: zero")
      .AddOption("--seed N", &options->seed,
                 "The seed of the noise and the sampled actions. Default: the spec's, or 0")
      .AddOption("--gain K,...", &options->gain,
                 "The gain matrix of pd, row by row. Built-in plants have a default")
      .AddOption("--dither FRACTION", &options->dither,
                 "The fraction of a random action to add to pd's. Default: 0, or 0.2 for --log")
      .AddOption("--log STEPS", &options->log_steps,
                 "First generate a log of this length for the strategies to learn from")
      .AddOption("--log-under random|pd", &options->log_policy,
                 "The policy that generates the log. Default: random")
      .AddOption("--record", &options->record, "Add the runs and the log to the history")
      .AddOption("--report FILE", &options->report, "Write an HTML report with charts")
      .SetAction(
          [options](const CommandContext& context) { return RunSimulation(context, *options); });
}

}  // namespace fpd::cli
