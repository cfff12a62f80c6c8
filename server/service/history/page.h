// Reads stored rows in pages, uniformly for sessions and imports.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "server/control/model/state_layout.h"
#include "storage/history.h"

namespace fpd::service {

struct Page {
  storage::Block rows;
  std::vector<char> excluded;  // Per row: excluded by the user, faulty, or marked `learn: false`.

  size_t size() const { return rows.size(); }
  // Returns the action that was applied after `row`. A session stores it with the next step, so the
  // result is empty if the page lacks that step.
  std::span<const double> GetActionAfter(size_t row) const;
};

// Returns the number of rows in a page of about 1 MiB.
size_t GetRowsPerPage(const control::SignalDimensions& signals);

// Reads up to `max_row_count` rows, from step number `first_step` on.
absl::StatusOr<Page> ReadPage(const storage::History& history,
                              const control::SignalDimensions& signals,
                              const storage::Source& source, int64_t first_step,
                              size_t max_row_count);

// Returns each named source once, oldest first, or NOT_FOUND for an unknown name.
absl::StatusOr<std::vector<storage::Source>> FindSources(const storage::History& history,
                                                         const std::vector<std::string>& names);

}  // namespace fpd::service
