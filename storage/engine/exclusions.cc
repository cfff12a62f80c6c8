#include "storage/engine/exclusions.h"

#include <algorithm>
#include <limits>

namespace fpd::storage {

std::vector<StepRange> ReadExclusions(Database& database, SourceId source, StepRange range,
                                      int64_t limit) {
  std::vector<StepRange> ranges;
  for (Cursor row = database.Query(
           "SELECT first_step, last_step FROM exclusions WHERE source = ? AND last_step >= ? "
           "ORDER BY last_step LIMIT ?",
           source, range.first, limit);
       row.Next() && row.GetInteger(0) <= range.last;) {
    ranges.push_back({row.GetInteger(0), row.GetInteger(1)});
  }
  return ranges;
}

void WriteExclusion(Database& database, SourceId source, StepRange range, bool excluded) {
  const auto insert_range = [&](int64_t first, int64_t last) {
    if (first > last) return;
    database.Execute("INSERT INTO exclusions VALUES (?, ?, ?)", source, last, first);
  };
  StepRange hull = range;
  for (const StepRange& neighbor :
       ReadExclusions(database, source, {range.first - 1, range.last + 1},
                      std::numeric_limits<int64_t>::max())) {
    database.Execute("DELETE FROM exclusions WHERE source = ? AND last_step = ?", source,
                     neighbor.last);
    hull = {std::min(hull.first, neighbor.first), std::max(hull.last, neighbor.last)};
  }
  if (excluded) {
    insert_range(hull.first, hull.last);
  } else {
    insert_range(hull.first, range.first - 1);
    insert_range(range.last + 1, hull.last);
  }
}

}  // namespace fpd::storage
