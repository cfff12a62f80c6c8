// The cumulative counters of a source, as stored in the `sources` table.
#pragma once

#include <cstdint>

#include "storage/format/ids.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

// The counts include pruned steps.
struct SourceTotals {
  int64_t step_count = 0;
  int64_t episode_count = 0;
  int64_t next_step = 0;
  int64_t last_episode = 0;
  int64_t append_position = 0;  // The journal position of the latest append; column `changed`.

  void AddStep(int64_t step, int64_t episode) {
    if (step_count++ == 0 || episode != last_episode) ++episode_count;
    next_step = step + 1;
    last_episode = episode;
  }
};

inline void SaveTotals(Database& database, SourceId source, const SourceTotals& totals) {
  database.Execute(
      "UPDATE sources SET steps = ?, episodes = ?, next_step = ?, last_episode = ?, changed = ? "
      "WHERE id = ?",
      totals.step_count, totals.episode_count, totals.next_step, totals.last_episode,
      totals.append_position, source);
}

}  // namespace fpd::storage
