// Finds a log's time column. Without it, a gap in the log would be treated as a transition.
#pragma once

#include <span>

#include "client/csv/layout.h"
#include "client/csv/sample.h"

namespace fpd::csv {

// Sets `layout.time` to an unused column, selected by its header or else by its values, if one
// qualifies.
void InferTimeColumn(std::span<const Sample::Line> rows, Layout& layout);

// Finds a date column adjacent to `layout.time`, and the time unit in its header or in `unit_rows`,
// which are the lines between the header and the data.
void InferDateColumnAndUnit(std::span<const Sample::Line> unit_rows, const Row& first_row,
                            Layout& layout);

}  // namespace fpd::csv
