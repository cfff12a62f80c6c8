// Parses numbers in the formats of loggers and spreadsheets, with a decimal point or comma.
#pragma once

#include <absl/status/statusor.h>

#include <string_view>

namespace fpd::csv {

// Whether `cell` is a number with either decimal mark, or a Boolean word such as "on" or "false".
bool IsNumeric(std::string_view cell);

// Returns the number of characters after the cell's last point or comma.
size_t CountDecimalPlaces(std::string_view cell);

// A log has one decimal mark. Until a number has determined it, a cell such as 1,234 is ambiguous.
class NumberReader {
 public:
  // `mark` is '.', ',' or 0 if unknown. With `prefers_point`, 1.234 has a decimal point unless an
  // earlier number determined otherwise.
  NumberReader(char mark, bool prefers_point) : mark_(mark), prefers_point_(prefers_point) {}

  bool has_mark() const { return mark_ != 0; }
  // Sets the decimal mark if it is unknown and `cell` is valid with only one of the two.
  void InferMark(std::string_view cell);

  // The fast path: parses a number that has no digit grouping and uses the known mark.
  bool ParsePlainNumber(std::string_view cell, double& value) const;
  // Returns NaN for a missing value: an empty cell, a word, a spreadsheet error or a truncated
  // number.
  absl::StatusOr<double> ParseCell(std::string_view cell);

 private:
  char mark_;
  bool prefers_point_;
};

}  // namespace fpd::csv
