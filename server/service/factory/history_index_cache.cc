#include "server/service/factory/history_index_cache.h"

#include <algorithm>
#include <utility>

#include "proto/support/status.h"
#include "server/common/runtime/periodic_scheduler.h"
#include "server/control/identification/arx/lag_selection.h"
#include "server/control/identification/local/local_lag_selection.h"
#include "server/control/strategy/lazy/lazy.h"
#include "server/control/strategy/replay/replay.h"
#include "server/service/factory/cached_computation.h"
#include "server/service/factory/expiring_cache.h"
#include "server/service/factory/history_index.h"
#include "server/service/factory/learned_model_cache.h"
#include "server/service/history/episode_feed.h"

namespace fpd::service {
namespace {

// Lag selection uses at most this many of the newest steps.
constexpr int64_t kMaxLagSelectionSteps = 20'000;

}  // namespace

struct HistoryIndexCache::Impl {
  // The selected lag count of a history, which is identified by its one-lag index.
  struct LagCountEntry {
    explicit LagCountEntry(std::shared_ptr<HistoryIndex> one_lag_index)
        : index(std::move(one_lag_index)) {}

    const std::shared_ptr<HistoryIndex> index;
    CachedComputation<int> lag_count;
  };

  struct Caches {
    ExpiringCache<HistoryIndex> indexes;
    ExpiringCache<LearnedModelCache> models;
    ExpiringCache<LagCountEntry> lag_counts;
  };

  explicit Impl(storage::Store& history_store) : store(history_store) {
    update_scheduler.ScheduleTask(caches, [&all = *caches] {
      all.models.EvictExpired();
      all.lag_counts.EvictExpired();
      all.indexes.EvictExpired();
    });
  }

  // Blocks until the index holds all steps that were stored before the call.
  absl::StatusOr<std::shared_ptr<HistoryIndex>> GetCurrentIndex(
      const ValidatedEnvironment& environment, std::vector<std::string> source_names,
      const control::RegressorLayout& layout) {
    std::ranges::sort(source_names);
    auto index = caches->indexes.FindOrCreate(
        [&](const HistoryIndex& cached) {
          return cached.IsReusableFor(environment, source_names, layout);
        },
        [&] {
          auto created = std::make_shared<HistoryIndex>(store, environment, source_names, layout);
          // A failed read is retried in the next period. The call below reports it to a new
          // session.
          update_scheduler.ScheduleTask(
              created, [&index = *created] { index.IndexNewSteps().IgnoreError(); });
          build_scheduler.ScheduleTask(created, [&index = *created] { index.CompactSegments(); });
          return created;
        });
    FPD_RETURN_IF_ERROR(store.Flush());
    FPD_RETURN_IF_ERROR(index->IndexNewSteps());
    return index;
  }

  std::shared_ptr<LearnedModelCache> GetModelCache(const std::shared_ptr<HistoryIndex>& index,
                                                   double forgetting) {
    return caches->models.FindOrCreate(
        [&](const LearnedModelCache& cached) { return cached.IsReusableFor(*index, forgetting); },
        [&] {
          auto created = std::make_shared<LearnedModelCache>(index, forgetting);
          build_scheduler.ScheduleTask(created,
                                       [&cache = *created] { cache.RefreshStaleEntries(); });
          return created;
        });
  }

  storage::Store& store;
  const std::shared_ptr<Caches> caches = std::make_shared<Caches>();
  // Merges and model fits have their own threads, so that they never delay the indexing of steps.
  runtime::PeriodicScheduler update_scheduler{/*thread_count=*/3};
  runtime::PeriodicScheduler build_scheduler{/*thread_count=*/2};
};

HistoryIndexCache::HistoryIndexCache(storage::Store& store)
    : impl_(std::make_unique<Impl>(store)) {}

HistoryIndexCache::~HistoryIndexCache() = default;

absl::StatusOr<std::unique_ptr<control::Strategy>> HistoryIndexCache::CreateReplayStrategy(
    const ValidatedEnvironment& environment, const control::StrategyConfig& config, int lag_count,
    std::vector<std::string> source_names) {
  FPD_ASSIGN_OR_RETURN(const auto layout, control::GetReplayRegressorLayout(config, lag_count));
  FPD_ASSIGN_OR_RETURN(auto index,
                       impl_->GetCurrentIndex(environment, std::move(source_names), layout));
  return control::CreateReplayStrategy(config, [index] { return index->snapshot(); });
}

absl::StatusOr<std::unique_ptr<control::Strategy>> HistoryIndexCache::CreateLazyStrategy(
    const ValidatedEnvironment& environment, const control::StrategyConfig& config, int lag_count,
    std::vector<std::string> source_names) {
  FPD_ASSIGN_OR_RETURN(const auto layout, control::GetLazyRegressorLayout(config, lag_count));
  FPD_ASSIGN_OR_RETURN(auto index,
                       impl_->GetCurrentIndex(environment, std::move(source_names), layout));
  return control::CreateLazyStrategy(
      config, impl_->GetModelCache(index, config.options.forgetting.value_or(1)));
}

absl::StatusOr<int> HistoryIndexCache::SelectLazyLagCount(
    const ValidatedEnvironment& environment, const std::vector<std::string>& source_names) {
  const control::SignalDimensions& signals = environment.signals;
  FPD_ASSIGN_OR_RETURN(auto index,
                       impl_->GetCurrentIndex(environment, source_names,
                                              control::RegressorLayout(signals, /*lag_count=*/1)));
  const auto entry = impl_->caches->lag_counts.FindOrCreate(
      [&](const Impl::LagCountEntry& cached) { return cached.index == index; },
      [&] { return std::make_shared<Impl::LagCountEntry>(index); });
  const auto transitions = index->snapshot();
  const HistoryVersion version{transitions->generation(), transitions->size()};
  if (entry->lag_count.IsRefreshDue(version, RefreshMode::kForeground)) {
    FPD_ASSIGN_OR_RETURN(
        const auto history,
        ReadRecentEpisodes(impl_->store, environment, source_names, kMaxLagSelectionSteps));
    entry->lag_count.RefreshIfDue(version, RefreshMode::kForeground, [&] {
      const control::LagSelection arx_lags = control::SelectLagCounts(signals, history);
      return std::make_shared<int>(control::SelectLocalModelLagCount(
          signals, history, arx_lags.for_prediction, arx_lags.for_control));
    });
  }
  return *entry->lag_count.value();
}

}  // namespace fpd::service
