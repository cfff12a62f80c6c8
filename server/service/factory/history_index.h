// A TransitionIndex of stored history that is updated as the store changes.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/control/identification/local/regressor_layout.h"
#include "server/control/identification/local/transition_buffer.h"
#include "server/control/identification/local/transition_index.h"
#include "server/service/history/episode_feed.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

// Thread-safe.
class HistoryIndex {
 public:
  HistoryIndex(storage::Store& store, ValidatedEnvironment environment,
               std::vector<std::string> source_names, const control::RegressorLayout& layout);

  // Whether an index constructed from these arguments would have the same content.
  bool IsReusableFor(const ValidatedEnvironment& environment,
                     const std::vector<std::string>& source_names,
                     const control::RegressorLayout& layout) const;

  // Never null, and never waits for an update.
  std::shared_ptr<const control::TransitionIndex> snapshot() const { return snapshot_.load(); }

  // Adds the steps that have become durable. After a failure, the snapshot holds those that could
  // be read.
  absl::Status IndexNewSteps();

  // Performs the large merges that IndexNewSteps defers, without blocking it.
  void CompactSegments();

 private:
  // Returns false if the history was rewritten; see EpisodeFeed::ReadNewSegments.
  absl::StatusOr<bool> ReadNewTransitions(control::TransitionIndex& index);

  storage::Store& store_;
  const ValidatedEnvironment environment_;
  const std::vector<std::string> source_names_;
  const control::RegressorLayout layout_;
  std::atomic<std::shared_ptr<const control::TransitionIndex>> snapshot_;

  std::mutex mutex_;  // Serializes writes to `snapshot_`, and guards the members below.
  std::unique_ptr<EpisodeFeed> feed_;
  // Present while CompactSegments runs: the transitions that were added since it started.
  std::optional<std::vector<control::TransitionBuffer>> added_during_compaction_;
};

}  // namespace fpd::service
