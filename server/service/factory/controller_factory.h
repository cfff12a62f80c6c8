// Builds a session's controller from a strategy and a state estimator. To add a strategy, add a row
// to kStrategyRegistry in controller_factory.cc.
#pragma once

#include <absl/status/statusor.h>

#include <memory>

#include "fpd/v1/session.pb.h"
#include "server/control/loop/controller.h"
#include "server/service/factory/history_index_cache.h"
#include "server/service/factory/loop_config_cache.h"
#include "server/service/factory/lqr_solution_cache.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

// Determines which session options a strategy accepts.
struct StrategyCapabilities {
  // Its state is that of the user's model. The other strategies use lagged outputs and inputs.
  bool requires_model = false;
  bool uses_history = false;
  bool supports_forgetting = false;
  bool supports_action_choices = false;
  bool supports_offset_free = true;
};
// `strategy` must be valid and specified.
StrategyCapabilities GetStrategyCapabilities(v1::Strategy strategy);

// Thread-safe. Its methods may block for a long time. It must outlive the controllers that it
// creates, which use its caches.
class ControllerFactory {
 public:
  explicit ControllerFactory(storage::Store& store) : store_(store), index_cache_(store) {}

  // The options of `session` come from ResolveOptions. This sets their `lags`.
  absl::StatusOr<std::unique_ptr<control::Controller>> CreateForNewSession(
      const ValidatedEnvironment& environment, const control::Ideal& ideal, v1::Session& session);
  // Returns a controller to restore a checkpoint into. `auto_lags` is true if CreateForNewSession
  // selected the lag count.
  absl::StatusOr<std::unique_ptr<control::Controller>> CreateForRestore(
      const ValidatedEnvironment& environment, const control::Ideal& ideal,
      const v1::Session& session, bool auto_lags);

  std::shared_ptr<const control::ControlLoopConfig> GetLoopConfig(
      const std::shared_ptr<const ValidatedEnvironment>& environment) {
    return loop_config_cache_.FindOrCreate(environment);
  }

 private:
  storage::Store& store_;
  HistoryIndexCache index_cache_;
  LqrSolutionCache lqr_cache_;
  LoopConfigCache loop_config_cache_;
};

}  // namespace fpd::service
