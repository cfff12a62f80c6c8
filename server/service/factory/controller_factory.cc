#include "server/service/factory/controller_factory.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "proto/support/status.h"
#include "server/control/estimation/lag_state_estimator.h"
#include "server/control/estimation/model_state_estimator.h"
#include "server/control/identification/arx/lag_selection.h"
#include "server/control/strategy/adaptive/adaptive.h"
#include "server/control/strategy/approximate/approximate.h"
#include "server/control/strategy/exact/exact.h"
#include "server/service/history/episode_feed.h"

namespace fpd::service {
namespace {

// The `adaptive` strategy is initialized from at most this many of the newest steps.
constexpr int64_t kMaxInitialHistorySteps = 100'000;

control::StrategyOptions ToStrategyOptions(const v1::SessionOptions& message, bool auto_lags) {
  control::StrategyOptions options{.sample = message.action() == v1::ACTION_SAMPLE,
                                   .seed = message.seed(),
                                   .auto_lags = auto_lags};
  if (message.has_horizon()) options.horizon = message.horizon();
  if (message.has_offset_free()) options.offset_free = message.offset_free();
  if (message.has_forgetting()) options.forgetting = message.forgetting();
  return options;
}

// Returns the sources from which the session learns; empty for the whole history.
std::vector<std::string> ListLearningSources(const v1::Session& session) {
  const v1::SessionOptions& options = session.options();
  std::vector<std::string> names(options.sources().begin(), options.sources().end());
  if (options.own_history() || !names.empty()) names.push_back(session.name());
  return names;
}

// Everything that any strategy needs for its construction.
struct StrategyInputs {
  storage::Store& store;
  HistoryIndexCache& index_cache;
  LqrSolutionCache& lqr_cache;
  const ValidatedEnvironment& environment;
  control::StrategyConfig config;
  std::vector<std::string> source_names;
  int lag_count = 1;
  std::vector<control::Episode> history;
};

absl::StatusOr<std::unique_ptr<control::Strategy>> CreateCachedExactStrategy(
    StrategyInputs& inputs) {
  return control::CreateExactStrategy(inputs.config,
                                      [&cache = inputs.lqr_cache](control::LqrProblem problem) {
                                        return cache.FindOrSolve(std::move(problem));
                                      });
}

absl::Status LoadAdaptiveHistory(StrategyInputs& inputs) {
  FPD_RETURN_IF_ERROR(inputs.store.Flush());
  FPD_ASSIGN_OR_RETURN(inputs.history,
                       ReadRecentEpisodes(inputs.store, inputs.environment, inputs.source_names,
                                          kMaxInitialHistorySteps));
  if (inputs.config.options.auto_lags) {
    inputs.lag_count =
        control::SelectLagCounts(inputs.environment.signals, inputs.history).for_control;
  }
  return absl::OkStatus();
}

absl::Status LoadLazyHistory(StrategyInputs& inputs) {
  if (!inputs.config.options.auto_lags) return absl::OkStatus();
  FPD_ASSIGN_OR_RETURN(inputs.lag_count, inputs.index_cache.SelectLazyLagCount(
                                             inputs.environment, inputs.source_names));
  return absl::OkStatus();
}

struct StrategyRegistration {
  v1::Strategy strategy;
  StrategyCapabilities capabilities;
  absl::StatusOr<std::unique_ptr<control::Strategy>> (*create)(StrategyInputs&);
  // Runs before `create`, for a new session only. It may set `history` and `lag_count`.
  absl::Status (*load_history)(StrategyInputs&) = nullptr;
};

constexpr auto kStrategyRegistry = std::to_array<StrategyRegistration>({
    {v1::STRATEGY_EXACT, {.requires_model = true}, CreateCachedExactStrategy},
    {v1::STRATEGY_APPROXIMATE,
     {.requires_model = true, .supports_forgetting = true},
     [](StrategyInputs& inputs) { return control::CreateApproximateStrategy(inputs.config); }},
    {v1::STRATEGY_ADAPTIVE,
     {.uses_history = true, .supports_forgetting = true},
     [](StrategyInputs& inputs) {
       return control::CreateAdaptiveStrategy(inputs.config, inputs.lag_count, inputs.history);
     },
     LoadAdaptiveHistory},
    {v1::STRATEGY_REPLAY,
     {.uses_history = true, .supports_action_choices = true, .supports_offset_free = false},
     [](StrategyInputs& inputs) {
       return inputs.index_cache.CreateReplayStrategy(inputs.environment, inputs.config,
                                                      inputs.lag_count, inputs.source_names);
     }},
    {v1::STRATEGY_LAZY,
     {.uses_history = true, .supports_forgetting = true, .supports_action_choices = true},
     [](StrategyInputs& inputs) {
       return inputs.index_cache.CreateLazyStrategy(inputs.environment, inputs.config,
                                                    inputs.lag_count, inputs.source_names);
     },
     LoadLazyHistory},
});
static_assert(kStrategyRegistry.size() == v1::Strategy_ARRAYSIZE - 1);

const StrategyRegistration& GetRegistration(v1::Strategy strategy) {
  return *std::ranges::find(kStrategyRegistry, strategy, &StrategyRegistration::strategy);
}

absl::StatusOr<StrategyInputs> BuildStrategyInputs(storage::Store& store,
                                                   HistoryIndexCache& index_cache,
                                                   LqrSolutionCache& lqr_cache,
                                                   const ValidatedEnvironment& environment,
                                                   const control::Ideal& ideal,
                                                   const v1::Session& session, bool auto_lags) {
  StrategyInputs inputs{.store = store,
                        .index_cache = index_cache,
                        .lqr_cache = lqr_cache,
                        .environment = environment,
                        .config = {.signals = environment.signals,
                                   .limits = environment.limits,
                                   .ideal = ideal,
                                   .options = ToStrategyOptions(session.options(), auto_lags)},
                        .source_names = ListLearningSources(session),
                        .lag_count = std::max<int>(1, session.options().lags())};
  const v1::Environment& message = environment.message;
  inputs.config.output_names.assign(message.states().begin(), message.states().end());
  inputs.config.action_names.assign(message.actions().begin(), message.actions().end());
  if (environment.model) {
    FPD_ASSIGN_OR_RETURN(control::LinearDynamics dynamics,
                         control::BuildDelayAugmentedModel(*environment.model));
    inputs.config.dynamics = std::make_shared<const control::LinearDynamics>(std::move(dynamics));
  }
  return inputs;
}

absl::StatusOr<std::unique_ptr<control::Controller>> AssembleController(
    const StrategyRegistration& registration, StrategyInputs& inputs) {
  FPD_ASSIGN_OR_RETURN(auto strategy, registration.create(inputs));
  FPD_ASSIGN_OR_RETURN(
      auto estimator,
      registration.capabilities.requires_model
          ? control::CreateModelStateEstimator(*inputs.environment.model)
          : control::CreateLagStateEstimator(inputs.environment.signals, inputs.lag_count));
  return std::make_unique<control::Controller>(inputs.config, std::move(estimator),
                                               std::move(strategy));
}

}  // namespace

StrategyCapabilities GetStrategyCapabilities(v1::Strategy strategy) {
  return GetRegistration(strategy).capabilities;
}

absl::StatusOr<std::unique_ptr<control::Controller>> ControllerFactory::CreateForNewSession(
    const ValidatedEnvironment& environment, const control::Ideal& ideal, v1::Session& session) {
  v1::SessionOptions& options = *session.mutable_options();
  FPD_RETURN_IF_ERROR(
      CheckSourcesExist(store_, environment, {options.sources().begin(), options.sources().end()}));
  FPD_ASSIGN_OR_RETURN(StrategyInputs inputs,
                       BuildStrategyInputs(store_, index_cache_, lqr_cache_, environment, ideal,
                                           session, /*auto_lags=*/!options.has_lags()));
  const StrategyRegistration& registration = GetRegistration(options.strategy());
  if (registration.load_history != nullptr) FPD_RETURN_IF_ERROR(registration.load_history(inputs));
  options.set_lags(inputs.lag_count);
  return AssembleController(registration, inputs);
}

absl::StatusOr<std::unique_ptr<control::Controller>> ControllerFactory::CreateForRestore(
    const ValidatedEnvironment& environment, const control::Ideal& ideal,
    const v1::Session& session, bool auto_lags) {
  FPD_ASSIGN_OR_RETURN(StrategyInputs inputs,
                       BuildStrategyInputs(store_, index_cache_, lqr_cache_, environment, ideal,
                                           session, auto_lags));
  return AssembleController(GetRegistration(session.options().strategy()), inputs);
}

}  // namespace fpd::service
