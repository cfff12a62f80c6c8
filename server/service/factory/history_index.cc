#include "server/service/factory/history_index.h"

#include <utility>

namespace fpd::service {

using control::TransitionIndex;

HistoryIndex::HistoryIndex(storage::Store& store, ValidatedEnvironment environment,
                           std::vector<std::string> source_names,
                           const control::RegressorLayout& layout)
    : store_(store),
      environment_(std::move(environment)),
      source_names_(std::move(source_names)),
      layout_(layout),
      snapshot_(std::make_shared<const TransitionIndex>(layout_)),
      feed_(std::make_unique<EpisodeFeed>(store_, environment_, source_names_,
                                          layout_.overlap_count())) {}

bool HistoryIndex::IsReusableFor(const ValidatedEnvironment& environment,
                                 const std::vector<std::string>& source_names,
                                 const control::RegressorLayout& layout) const {
  return environment.id == environment_.id && source_names == source_names_ &&
         layout.lag_count() == layout_.lag_count() &&
         layout.successor_count == layout_.successor_count &&
         !FindChangedSignalField(environment.message, environment_.message) &&
         environment.state_min == environment_.state_min &&
         environment.state_max == environment_.state_max;
}

absl::StatusOr<bool> HistoryIndex::ReadNewTransitions(TransitionIndex& index) {
  control::TransitionBuffer buffer(layout_, index.size());
  absl::StatusOr<bool> is_feed_valid =
      feed_->ReadNewSegments([&](const EpisodeFeed::Segment& segment) {
        buffer.AppendEpisode(segment.episode, segment.source_id);
      });
  index = index.AddTransitions(buffer);
  if (added_during_compaction_ && buffer.transition_count() > 0) {
    added_during_compaction_->push_back(std::move(buffer));
  }
  return is_feed_valid;
}

absl::Status HistoryIndex::IndexNewSteps() {
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<const TransitionIndex> previous = snapshot();
  TransitionIndex updated = *previous;
  absl::StatusOr<bool> is_feed_valid = ReadNewTransitions(updated);
  while (is_feed_valid.ok() && !*is_feed_valid) {
    feed_ =
        std::make_unique<EpisodeFeed>(store_, environment_, source_names_, layout_.overlap_count());
    added_during_compaction_.reset();
    updated = updated.CreateNextGeneration();
    is_feed_valid = ReadNewTransitions(updated);
  }
  if (updated.generation() != previous->generation() || updated.size() != previous->size()) {
    snapshot_ = std::make_shared<const TransitionIndex>(std::move(updated));
  }
  return is_feed_valid.status();
}

void HistoryIndex::CompactSegments() {
  if (!snapshot()->HasDeferredMerge()) return;
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const TransitionIndex> previous = snapshot();
  added_during_compaction_.emplace();
  lock.unlock();
  TransitionIndex compacted = previous->CompactSegments();
  lock.lock();
  if (!added_during_compaction_) return;  // The history was rewritten, and the index rebuilt.
  for (const control::TransitionBuffer& buffer : *added_during_compaction_) {
    compacted = compacted.AddTransitions(buffer);
  }
  added_during_compaction_.reset();
  snapshot_ = std::make_shared<const TransitionIndex>(std::move(compacted));
}

}  // namespace fpd::service
