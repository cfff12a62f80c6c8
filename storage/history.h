// Reads and edits the stored steps of an environment's sessions and imports. A History is a
// thread-safe view of its store that is cheap to construct. It sees only durable steps.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/format/block.h"
#include "storage/format/ids.h"
#include "storage/format/metadata.h"
#include "storage/store.h"

namespace fpd::storage {

class History {
 public:
  // Versions are comparable only while the store stays open.
  struct Version {
    int64_t position = 0;       // Increases when steps are added.
    int64_t rewrite_count = 0;  // Increases when steps are deleted, excluded or included.
  };

  History(Store& store, EnvironmentId environment)
      : engine_(store.engine()), environment_(environment) {}

  // Performs no I/O.
  Version version() const;

  absl::StatusOr<std::optional<Source>> FindSource(const std::string& name) const;
  absl::StatusOr<std::optional<Source>> FindSource(SourceId id) const;
  // Returns the sources whose names sort after `after_name`, sorted by name.
  absl::StatusOr<std::vector<Source>> ListSources(const std::string& after_name, int limit) const;
  // Returns the `limit` sources that most recently gained steps after `position`, the most recent
  // one last. Some of them may have been deleted since.
  absl::StatusOr<std::vector<SourceId>> ListAppendedSources(int64_t position, int64_t limit) const;

  // Returns up to `limit` rows with step numbers of at least `first_step`, without previews.
  absl::StatusOr<Block> ReadRows(const Source& source, int64_t first_step, size_t limit) const;
  // Returns the step at which the last `row_count` rows start, or the first step of a source that
  // has fewer rows.
  absl::StatusOr<int64_t> FindSuffixStart(const Source& source, int64_t row_count) const;
  // Returns a range that contains every step with a time in [from_time, to_time], and few other
  // steps if times are increasing.
  absl::StatusOr<StepRange> FindStepRange(const Source& source, double from_time,
                                          double to_time) const;

  // Returns the first `limit` excluded ranges that overlap `range`, in order.
  absl::StatusOr<std::vector<StepRange>> ListExclusions(SourceId source, StepRange range,
                                                        int64_t limit) const;
  // Updates all ranges atomically.
  absl::Status SetExcluded(const std::vector<SourceRange>& ranges, bool excluded) const;

  // Deletes the steps before `first_step`, and subtracts `step_count` and `episode_count` from the
  // source's counts. ABORTED if the source was pruned or deleted after `source` was read.
  absl::Status PruneSteps(const Source& source, int64_t first_step, int64_t step_count,
                          int64_t episode_count) const;
  // Returns the `next_step` of a session's checkpoint, if the session is open.
  absl::StatusOr<std::optional<int64_t>> FindCheckpointStep(SourceId session) const;

 private:
  Engine& engine_;
  EnvironmentId environment_;
};

}  // namespace fpd::storage
