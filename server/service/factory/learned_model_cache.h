// The local model network and the value tables that the `lazy` sessions on one history share.
#pragma once

#include <memory>
#include <utility>

#include "server/control/strategy/lazy/lazy.h"
#include "server/service/factory/cached_computation.h"
#include "server/service/factory/expiring_cache.h"
#include "server/service/factory/history_index.h"

namespace fpd::service {

// Thread-safe.
class LearnedModelCache final : public control::LearnedModelProvider {
 public:
  LearnedModelCache(std::shared_ptr<HistoryIndex> index, double forgetting)
      : index_(std::move(index)), forgetting_(forgetting) {}

  bool IsReusableFor(const HistoryIndex& index, double forgetting) const {
    return &index == index_.get() && forgetting == forgetting_;
  }

  std::shared_ptr<const control::TransitionIndex> GetTransitionIndex() const override {
    return index_->snapshot();
  }
  std::shared_ptr<const control::LocalModelNetwork> GetModel() const override {
    return model_.value();
  }
  ValueTableGetter RequestValueTable(const control::ValueTableKey& key,
                                     WaitMode wait_mode) override;

  // Refits the model, and rebuilds the oldest value table, if they are due. Call it periodically.
  void RefreshStaleEntries();

 private:
  struct ValueTableEntry {
    explicit ValueTableEntry(control::ValueTableKey table_key) : key(std::move(table_key)) {}

    const control::ValueTableKey key;
    CachedComputation<control::ActionValueTable> table;
  };

  void RefreshModel(RefreshMode mode);
  void RefreshValueTable(ValueTableEntry& entry, RefreshMode mode);

  const std::shared_ptr<HistoryIndex> index_;
  const double forgetting_;
  CachedComputation<control::LocalModelNetwork> model_;
  ExpiringCache<ValueTableEntry> value_tables_;
};

}  // namespace fpd::service
