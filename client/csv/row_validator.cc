#include "client/csv/row_validator.h"

#include <algorithm>
#include <cmath>

#include "client/csv/numbers.h"

namespace fpd::csv {
namespace {

using SampleRows = std::span<const Sample::Line>;

bool IsDigitString(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool IsInteger(std::string_view cell) {
  return IsDigitString(cell.substr(cell.starts_with('-') ? 1 : 0));
}

size_t CountCellsThroughLastNumeric(SampleRows rows, size_t min_count, size_t width) {
  for (size_t count = width; count > min_count; --count) {
    const auto is_numeric = [&](const Row& row) { return IsNumeric(row[count - 1]); };
    if (2 * std::ranges::count_if(rows, is_numeric) > std::ssize(rows)) return count;
  }
  return min_count;
}

// Returns 0 if the number of decimal places varies. About 1% of the rows may differ, because the
// sample may itself contain defective rows.
size_t FindFixedDecimalCount(SampleRows rows, size_t column) {
  constexpr size_t kMinRowCount = 20;
  if (rows.size() <= kMinRowCount) return 0;
  const size_t middle = rows.size() / 2;
  const size_t decimal_count = std::max(CountDecimalPlaces(rows[middle][column]),
                                        CountDecimalPlaces(rows[middle + 1][column]));
  const auto has_other_decimal_count = [&](const Row& row) {
    return CountDecimalPlaces(row[column]) != decimal_count && IsNumeric(row[column]);
  };
  return std::ranges::count_if(rows, has_other_decimal_count) <= 1 + std::ssize(rows) / 100
             ? decimal_count
             : 0;
}

// Whether the first column's first difference is more than 4 times every later one.
bool HasInitialJump(SampleRows rows) {
  NumberReader numbers(0, /*prefers_point=*/true);
  for (const Row& row : rows) numbers.InferMark(row[0]);
  const auto parse_value = [&](size_t row) {
    return numbers.ParseCell(rows[row][0]).value_or(std::nan(""));
  };
  const auto compute_change = [&](size_t row) {
    return std::abs(parse_value(row) - parse_value(row - 1));
  };
  double max_change = 0;
  for (size_t row = 2; row < rows.size(); ++row)
    max_change = std::fmax(max_change, compute_change(row));
  return compute_change(1) > 4 * max_change;
}

// Whether the log's first number could be just the fractional digits of a truncated number.
bool IsFirstNumberSuspect(SampleRows rows, size_t decimal_count) {
  const std::string_view first = rows[0][0];
  const std::string_view digits = first.substr(first.find_first_of(".,") == 0 ? 1 : 0);
  return IsDigitString(digits) && digits.size() <= decimal_count && HasInitialJump(rows);
}

}  // namespace

RowValidator::RowValidator(const Sample& sample, const Layout& layout)
    : is_comma_separated_(sample.separator == ','),
      used_cell_count_(std::ranges::max(layout.ListUsedColumns()) + 1),
      max_cell_count_(std::max(sample.width, layout.header.size())) {
  const SampleRows rows = std::span(sample.lines).subspan(layout.first_data_line);
  numeric_cell_count_ =
      CountCellsThroughLastNumeric(rows, std::ranges::max(layout.signals) + 1, sample.width);
  // Some programs omit trailing empty cells. In such a ragged table, a short row is complete.
  const size_t minimal_row_count = std::ranges::count_if(
      rows, [&](const Row& row) { return row.cells.size() == used_cell_count_; });
  const bool is_ragged = minimal_row_count > std::max<size_t>(2, rows.size() / 20);
  min_cell_count_ =
      sample.width > used_cell_count_ && !is_ragged ? used_cell_count_ + 1 : used_cell_count_;
  // With a whitespace separator, an empty cell shifts all the cells after it.
  if (sample.separator == kWhitespace && !is_ragged)
    min_cell_count_ = std::max(used_cell_count_, numeric_cell_count_);
  for (size_t column = 0; column < used_cell_count_; ++column) {
    decimal_counts_.push_back(FindFixedDecimalCount(rows, column));
  }
  is_next_column_unnamed_ =
      !layout.header.empty() &&
      (numeric_cell_count_ >= layout.header.size() || layout.header[numeric_cell_count_].empty());
  is_first_row_truncated_ = IsOnlyFirstRowShort(rows);
  is_first_number_suspect_ =
      std::ranges::contains(layout.signals, 0) && IsFirstNumberSuspect(rows, decimal_counts_[0]);
}

bool RowValidator::IsValid(const Row& row) const {
  const std::vector<std::string_view>& cells = row.cells;
  if (cells.size() < min_cell_count_) return false;
  if ((cells.size() > max_cell_count_ || is_next_column_unnamed_) && HasSuspectedDecimalComma(row))
    return false;
  if (cells.size() <= max_cell_count_) return true;
  // Free text in the last column may contain separators and numbers.
  const bool has_free_text =
      used_cell_count_ < max_cell_count_ && !IsNumeric(cells[max_cell_count_ - 1]);
  return has_free_text || std::none_of(cells.begin() + max_cell_count_, cells.end(), IsNumeric);
}

std::string_view RowValidator::DescribeSuspectedDefect(const Row& row, bool is_first) const {
  if (is_first && is_first_number_suspect_) return "may have lost the start of its first number";
  if (!row.has_line_end && row.cells.size() == used_cell_count_ && !row.cells.back().empty() &&
      CountDecimalPlaces(row.cells.back()) < decimal_counts_.back()) {
    return "may have lost the end of its last number";
  }
  return HasSuspectedDecimalComma(row) ? "may have a decimal comma that shifts its cells" : "";
}

// In a comma-separated log, a decimal comma splits a number into two cells, and shifts the row's
// last number into a column that is normally not numeric.
bool RowValidator::HasSuspectedDecimalComma(const Row& row) const {
  if (!is_comma_separated_ || row[numeric_cell_count_].empty()) return false;
  const bool has_excess_cells = row.cells.size() > max_cell_count_;
  for (size_t column = 0; column < std::min(used_cell_count_, numeric_cell_count_); ++column) {
    const std::string_view fraction = row[column + 1];
    if ((has_excess_cells || fraction.size() == decimal_counts_[column]) &&
        IsInteger(row[column]) && IsDigitString(fraction)) {
      return IsNumeric(row[numeric_cell_count_]);
    }
  }
  return false;
}

bool RowValidator::IsOnlyFirstRowShort(SampleRows rows) const {
  constexpr size_t kMinRowCount = 4;
  if (rows.size() < kMinRowCount) return false;
  const auto is_short = [&](const Row& row) {
    return row.cells.size() < numeric_cell_count_ && std::ranges::any_of(row.cells, IsNumeric);
  };
  // The last row is ignored, because it may be truncated too.
  return is_short(rows[0]) && std::none_of(rows.begin() + 1, rows.end() - 1, is_short);
}

}  // namespace fpd::csv
