// Distinguishes a log's header row from its title lines, its unit rows and its first data rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/csv/sample.h"

namespace fpd::csv {

struct HeaderRow {
  size_t line_index = 0;  // Into Sample::lines.
  std::vector<std::string> names;
  // Whether the names correspond one to one to the cells of the data rows.
  bool is_aligned = false;
};

// Returns the line before the data that matches the most `expected_names`, or else the last line
// that could be a header.
std::optional<HeaderRow> FindHeaderRow(const Sample& sample,
                                       const std::vector<std::string>& expected_names);

}  // namespace fpd::csv
