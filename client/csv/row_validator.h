// Detects truncated rows and rows with shifted cells, by comparison with the log's typical row.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "client/csv/layout.h"
#include "client/csv/sample.h"

namespace fpd::csv {

class RowValidator {
 public:
  RowValidator(const Sample& sample, const Layout& layout);

  bool IsValid(const Row& row) const;
  // Whether the log starts in the middle of a line.
  bool is_first_row_truncated() const { return is_first_row_truncated_; }
  // For a valid row, describes a possible defect that could also occur in an intact log. The result
  // is a string literal, and is usually empty.
  std::string_view DescribeSuspectedDefect(const Row& row, bool is_first) const;

 private:
  bool HasSuspectedDecimalComma(const Row& row) const;
  bool IsOnlyFirstRowShort(std::span<const Sample::Line> rows) const;

  bool is_comma_separated_;
  size_t used_cell_count_;     // Through the last column that is read.
  size_t numeric_cell_count_;  // Through the last column that is a signal or mostly numeric.
  size_t min_cell_count_;      // A shorter row may be truncated within a number that is read.
  size_t max_cell_count_;      // A row with further numeric cells may be two merged rows.
  // For each of the first `used_cell_count_` columns, its fixed number of decimal places, or 0.
  std::vector<size_t> decimal_counts_;
  // Whether the header has no name for the column at index `numeric_cell_count_`.
  bool is_next_column_unnamed_;
  bool is_first_row_truncated_;
  bool is_first_number_suspect_;
};

}  // namespace fpd::csv
