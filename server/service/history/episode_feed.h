// Reads the stored history as episodes of valid transitions, for learning.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/control/model/transition.h"
#include "server/service/spec/validated_environment.h"
#include "storage/history.h"

namespace fpd::service {

// Reads incrementally. A row that is excluded, faulty, incomplete or marked `learn: false` is
// omitted and ends its episode. Not thread-safe.
class EpisodeFeed {
 public:
  // A part of an episode, with at least one transition.
  struct Segment {
    control::Episode episode;
    int64_t source_id = 0;
    // It continues the source's previous segment, and repeats the last `overlap_count` samples of
    // the episode (or all of them, if there are fewer).
    bool is_continuation = false;
  };

  // Empty `source_names` select the whole history; a name that is not stored is skipped. If
  // `overlap_count` is the learner's lag count, it receives each lagged transition exactly once.
  EpisodeFeed(storage::Store& store, const ValidatedEnvironment& environment,
              std::vector<std::string> source_names, int overlap_count);

  // Visits the steps that became durable since the previous call, approximately oldest first, in
  // segments of bounded size. It is cheap if there are none. After steps were deleted, excluded or
  // included, it visits nothing and returns false, and the caller must create a new feed.
  absl::StatusOr<bool> ReadNewSegments(const std::function<void(Segment)>& visit);

 private:
  storage::History history_;
  control::SignalDimensions signals_;
  std::vector<std::string> source_names_;
  int overlap_count_;
  std::optional<int64_t> rewrite_count_;  // Absent until the first read.
  int64_t position_ = -1;
  absl::flat_hash_map<storage::SourceId, int64_t> next_step_by_source_;
};

// Returns NOT_FOUND for the first name that is not stored.
absl::Status CheckSourcesExist(storage::Store& store, const ValidatedEnvironment& environment,
                               const std::vector<std::string>& source_names);

// Returns the newest `max_step_count` steps of the sources as episodes, oldest first. Time and
// memory are proportional to the result, and it reads at most 128 MiB of rows.
absl::StatusOr<std::vector<control::Episode>> ReadRecentEpisodes(
    storage::Store& store, const ValidatedEnvironment& environment,
    const std::vector<std::string>& source_names, int64_t max_step_count);

}  // namespace fpd::service
