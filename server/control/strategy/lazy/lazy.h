// The `lazy` strategy: FPD on a local model network that is fitted to the history. It plans by
// linear MPC if that model is linear, and else by iLQR. docs/guides/lazy.md describes the method.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "server/control/identification/local/transition_index.h"
#include "server/control/model/local_model_network.h"
#include "server/control/strategy/lazy/value_table.h"
#include "server/control/strategy/strategy.h"

namespace fpd::control {

// Supplies what is learned from the history. The implementation keeps it up to date.
class LearnedModelProvider {
 public:
  // Returns the latest table for one key, or null. Does not block.
  using ValueTableGetter = std::function<std::shared_ptr<const ActionValueTable>()>;
  enum class WaitMode : uint8_t {
    kBlocking,  // Waits until the model and the table reflect the present history.
    kNonBlocking,
  };

  virtual ~LearnedModelProvider() = default;

  // These do not block. The model is null while the history is too short for one.
  virtual std::shared_ptr<const TransitionIndex> GetTransitionIndex() const = 0;
  virtual std::shared_ptr<const LocalModelNetwork> GetModel() const = 0;

  virtual ValueTableGetter RequestValueTable(const ValueTableKey& key, WaitMode wait_mode) = 0;
};

// Returns the layout that the provider's TransitionIndex must have. Fails if the horizon is too
// long.
absl::StatusOr<RegressorLayout> GetLazyRegressorLayout(const StrategyConfig& config, int lag_count);

// This function, and the strategy's SetIdeal, block until the ideal's value table is ready.
std::unique_ptr<Strategy> CreateLazyStrategy(const StrategyConfig& config,
                                             std::shared_ptr<LearnedModelProvider> provider);

}  // namespace fpd::control
