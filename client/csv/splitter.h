// Splits text into rows and cells.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace fpd::csv {

// The separator value that stands for any run of spaces and tabs.
inline constexpr char kWhitespace = ' ';

struct Row {
  // Padding and quotes are removed. A cell with an unterminated quote keeps its opening quote.
  std::vector<std::string_view> cells;
  size_t byte_count = 0;  // Including the line terminator.
  bool has_line_end = false;
  int64_t line_count = 0;  // A quoted cell may span several lines.

  // Returns the number of cells up to and including the last non-empty one.
  size_t CountFilledCells() const;
  std::string_view operator[](size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view();
  }
};

// Parses the first row of `text` into `row`. Lines end in LF, CRLF or CR.
void SplitRow(std::string_view text, char separator, Row& row);

}  // namespace fpd::csv
