// The history indexes and learned models that `replay` and `lazy` sessions share. Background
// threads keep them up to date.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include "server/control/strategy/strategy.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

// Thread-safe. It must outlive the strategies that it creates, and the store must outlive it. An
// index is evicted a minute after its last strategy is destroyed.
class HistoryIndexCache {
 public:
  explicit HistoryIndexCache(storage::Store& store);
  ~HistoryIndexCache();

  // These methods, and the strategies' SetIdeal, block until all durable steps are indexed, so call
  // them on a worker thread. ComputePolicy never blocks. Empty `source_names` select the whole
  // history. The strategies expect the state of StateLayout::CreateForLags(signals, lag_count).
  absl::StatusOr<std::unique_ptr<control::Strategy>> CreateReplayStrategy(
      const ValidatedEnvironment& environment, const control::StrategyConfig& config, int lag_count,
      std::vector<std::string> source_names);
  absl::StatusOr<std::unique_ptr<control::Strategy>> CreateLazyStrategy(
      const ValidatedEnvironment& environment, const control::StrategyConfig& config, int lag_count,
      std::vector<std::string> source_names);
  // Resolves `lags: auto` for the `lazy` strategy.
  absl::StatusOr<int> SelectLazyLagCount(const ValidatedEnvironment& environment,
                                         const std::vector<std::string>& source_names);

 private:
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace fpd::service
