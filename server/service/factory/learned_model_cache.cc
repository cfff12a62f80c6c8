#include "server/service/factory/learned_model_cache.h"

#include "server/control/identification/local/local_model_fit.h"

namespace fpd::service {

void LearnedModelCache::RefreshModel(RefreshMode mode) {
  const auto transitions = GetTransitionIndex();
  model_.RefreshIfDue({transitions->generation(), transitions->size()}, mode,
                      [&] { return control::FitLocalModelNetwork(*transitions, forgetting_); });
}

void LearnedModelCache::RefreshValueTable(ValueTableEntry& entry, RefreshMode mode) {
  // The version is read before the model, so that it is never newer than the model.
  const HistoryVersion version = model_.version();
  entry.table.RefreshIfDue(version, mode,
                           [&] { return control::BuildValueTable(GetModel(), entry.key); });
}

LearnedModelCache::ValueTableGetter LearnedModelCache::RequestValueTable(
    const control::ValueTableKey& key, WaitMode wait_mode) {
  if (wait_mode == WaitMode::kBlocking) RefreshModel(RefreshMode::kForeground);
  const auto model = GetModel();
  const auto entry = value_tables_.FindOrCreate(
      [&](const ValueTableEntry& cached) {
        return control::IsValueTableReusable(cached.key, key, model.get());
      },
      [&] { return std::make_shared<ValueTableEntry>(key); });
  if (wait_mode == WaitMode::kBlocking) RefreshValueTable(*entry, RefreshMode::kForeground);
  return [entry] { return entry->table.value(); };
}

void LearnedModelCache::RefreshStaleEntries() {
  RefreshModel(RefreshMode::kBackground);
  value_tables_.EvictExpired();
  // One table per call, so that many tables do not delay the next refit of the model.
  std::shared_ptr<ValueTableEntry> oldest;
  for (const std::shared_ptr<ValueTableEntry>& entry : value_tables_.GetValuesInUse()) {
    if (!oldest || entry->table.version() < oldest->table.version()) oldest = entry;
  }
  if (oldest) RefreshValueTable(*oldest, RefreshMode::kBackground);
}

}  // namespace fpd::service
