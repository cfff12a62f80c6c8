#include "server/service/factory/loop_config_cache.h"

#include "server/control/loop/bumpless_transfer.h"
#include "server/control/model/known_model.h"
#include "server/service/spec/fields.h"

namespace fpd::service {

std::shared_ptr<const control::ControlLoopConfig> CreateLoopConfig(
    const ValidatedEnvironment& environment) {
  const v1::Environment& message = environment.message;
  auto config = std::make_shared<control::ControlLoopConfig>();
  config->signals = environment.signals;
  config->limits = environment.limits;
  config->sensors.names.assign(message.states().begin(), message.states().end());
  config->sensors.min = environment.state_min;
  config->sensors.max = environment.state_max;
  if (message.has_frozen_after()) config->sensors.frozen_after = message.frozen_after();
  config->disturbance_names.assign(message.disturbances().begin(), message.disturbances().end());
  config->safe_action = ViewAsVector(message.safe_action());
  if (message.has_ride_through()) config->ride_through = message.ride_through();
  if (environment.model) {
    const auto dynamics = control::BuildDelayAugmentedModel(*environment.model);
    config->is_plant_unstable =
        dynamics.ok() && control::IsTooUnstableForTransfer(dynamics->model());
  }
  return config;
}

std::shared_ptr<const control::ControlLoopConfig> LoopConfigCache::FindOrCreate(
    const std::shared_ptr<const ValidatedEnvironment>& environment) {
  std::unique_lock lock(mutex_);
  if (const auto entry = entries_.find(environment->id);
      entry != entries_.end() && entry->second.environment.lock() == environment) {
    if (auto config = entry->second.config.lock()) return config;
  }
  lock.unlock();
  auto config = CreateLoopConfig(*environment);
  lock.lock();
  std::erase_if(entries_, [](const auto& entry) { return entry.second.config.expired(); });
  entries_[environment->id] = {environment, config};
  return config;
}

}  // namespace fpd::service
