// The quality flags that a process historian stores with its measurements.
#pragma once

#include <span>
#include <string_view>

#include "client/csv/layout.h"
#include "client/csv/sample.h"

namespace fpd::csv {

// Whether the row's quality flags invalidate its values.
bool HasBadQuality(const Row& row, const Layout& layout);

// Uses the quality column that the user specified.
void SetQualityColumn(std::span<const Sample::Line> rows, size_t column, Layout& layout);

// Adds to `layout.quality` each column that is unambiguously a signal's quality flag, and adds a
// note for each that may be one. `label` is the name of the quality column in --column.
void InferQualityColumns(std::span<const Sample::Line> rows, std::string_view label,
                         Layout& layout);

}  // namespace fpd::csv
