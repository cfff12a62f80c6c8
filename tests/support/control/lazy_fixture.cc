#include "tests/support/control/lazy_fixture.h"

#include <utility>

#include "server/control/estimation/lag_state_estimator.h"
#include "server/control/identification/local/local_model_fit.h"
#include "server/control/strategy/replay/replay.h"

namespace fpd::control::lazy_fixture {
namespace {

class FixedModelProvider final : public LearnedModelProvider {
 public:
  FixedModelProvider(std::shared_ptr<const TransitionIndex> index, double forgetting)
      : index_(std::move(index)), model_(FitLocalModelNetwork(*index_, forgetting)) {}

  std::shared_ptr<const TransitionIndex> GetTransitionIndex() const override { return index_; }
  std::shared_ptr<const LocalModelNetwork> GetModel() const override { return model_; }
  ValueTableGetter RequestValueTable(const ValueTableKey& key, WaitMode /*wait_mode*/) override {
    return [table = BuildValueTable(model_, key)] { return table; };
  }

 private:
  std::shared_ptr<const TransitionIndex> index_;
  std::shared_ptr<const LocalModelNetwork> model_;
};

}  // namespace

std::shared_ptr<const TransitionIndex> BuildTransitionIndex(const RegressorLayout& layout,
                                                            const std::vector<Episode>& history) {
  TransitionBuffer buffer(layout);
  for (const Episode& episode : history) buffer.AppendEpisode(episode);
  return std::make_shared<TransitionIndex>(TransitionIndex(layout).AddTransitions(buffer));
}

std::shared_ptr<LearnedModelProvider> CreateFixedModelProvider(
    std::shared_ptr<const TransitionIndex> index, double forgetting) {
  return std::make_shared<FixedModelProvider>(std::move(index), forgetting);
}

TestController::TestController(const StrategyConfig& config, std::unique_ptr<Strategy> strategy,
                               int lag_count)
    : controller_(std::make_unique<Controller>(
          config, CreateLagStateEstimator(config.signals, lag_count), std::move(strategy))) {}

const Decision& TestController::RunStep(int step, const Vector& outputs) {
  observation.outputs = outputs;
  observation.continues_episode = step > 0;
  if (step == 0) observation.applied_action.resize(0);
  const Decision& decision = controller_->RunStep(observation);
  observation.applied_action = decision.action;
  ++observation.step;
  return decision;
}

ControlLaw TestController::GetControlLaw(const Plant& plant) {
  return [this, output_function = plant.output_function](int step, const Vector& state) {
    return RunStep(step, output_function(state)).action;
  };
}

TestController CreateLazyController(const StrategyConfig& config,
                                    const std::vector<Episode>& history, int lag_count) {
  const auto provider = CreateFixedModelProvider(
      BuildTransitionIndex(*GetLazyRegressorLayout(config, lag_count), history),
      config.options.forgetting.value_or(1));
  return {config, CreateLazyStrategy(config, provider), lag_count};
}

TestController CreateReplayController(const StrategyConfig& config,
                                      const std::vector<Episode>& history) {
  auto index = BuildTransitionIndex(*GetReplayRegressorLayout(config, 1), history);
  return {config, CreateReplayStrategy(config, [index] { return index; })};
}

}  // namespace fpd::control::lazy_fixture
