// The `lazy` and `replay` strategies on a fixed history, inside a real Controller.
#pragma once

#include <memory>
#include <vector>

#include "server/control/identification/local/transition_index.h"
#include "server/control/loop/controller.h"
#include "server/control/strategy/lazy/lazy.h"
#include "tests/support/control/nonlinear_plants.h"

namespace fpd::control::lazy_fixture {

std::shared_ptr<const TransitionIndex> BuildTransitionIndex(const RegressorLayout& layout,
                                                            const std::vector<Episode>& history);

// The provider builds each value table synchronously, in either WaitMode.
std::shared_ptr<LearnedModelProvider> CreateFixedModelProvider(
    std::shared_ptr<const TransitionIndex> index, double forgetting = 1);

class TestController {
 public:
  TestController(const StrategyConfig& config, std::unique_ptr<Strategy> strategy,
                 int lag_count = 1);

  // Step 0 starts an episode.
  const Decision& RunStep(int step, const Vector& outputs);
  // The result refers to this controller.
  ControlLaw GetControlLaw(const Plant& plant);

  // The caller may set its setpoint, preview and disturbances.
  Observation observation;

 private:
  std::unique_ptr<Controller> controller_;
};

TestController CreateLazyController(const StrategyConfig& config,
                                    const std::vector<Episode>& history, int lag_count = 1);
TestController CreateReplayController(const StrategyConfig& config,
                                      const std::vector<Episode>& history);

}  // namespace fpd::control::lazy_fixture
