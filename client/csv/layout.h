// Locates a log's data rows below its titles and headers, and the column of each signal.
#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/csv/sample.h"
#include "fpd/v1/environment.pb.h"

namespace fpd::csv {

// Maps a signal name, or one of the labels "time", "episode", "step" and "quality", to a header or
// a 1-based column number. The value "none" disables a label.
using ColumnChoices = std::map<std::string, std::string>;

// Column indices are 0-based.
struct Layout {
  std::vector<std::string> header;  // Empty if the log has none.
  std::vector<size_t> signals;      // In the order of GetSignalNames.
  std::optional<size_t> episode;
  std::optional<size_t> step;
  std::optional<size_t> excluded;
  std::vector<size_t> quality;
  bool requires_good_quality = false;  // If false, a row is valid unless it is flagged as bad.
  std::optional<size_t> time;
  std::optional<size_t> date;       // Set if `time` has only the time of day.
  std::optional<double> time_unit;  // In seconds, if the log specifies one.

  size_t first_data_line = 0;  // The index in Sample::lines of the first data row.
  // If the first column is numeric, a # before its number comments out the row, and a word such as
  // "Total" in it marks a summary row.
  bool is_first_column_numeric = false;
  // Messages for the user about columns that were selected automatically.
  std::vector<std::string> notes;

  // Returns the columns that a complete row must have.
  std::vector<size_t> ListUsedColumns() const;
  bool IsColumnUsed(size_t column) const;
  // Returns text such as "column 3 (Heater 1)".
  std::string DescribeColumn(size_t column) const;
};

absl::StatusOr<Layout> FindLayout(const Sample& sample, const v1::Environment& environment,
                                  const ColumnChoices& choices);

}  // namespace fpd::csv
