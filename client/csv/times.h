// Parses the time values of a log: numbers in some unit, dates, and times of day.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string_view>

#include "client/csv/numbers.h"

namespace fpd::csv {

// The order of the day and the month, in a date that ends with its year.
enum class DateOrder { kUnknown, kDayFirst, kMonthFirst };

// Returns the number of seconds in a unit such as "ms", "sec" or "Hours".
std::optional<double> ParseTimeUnit(std::string_view unit);

// A timestamp has a date, a time of day, or both.
bool HasDate(std::string_view cell);
bool HasTimeOfDay(std::string_view cell);
// Whether `cell` is a timestamp, or a number with or without a time unit.
bool IsTimeValue(std::string_view cell);

// Converts cells to seconds. A date becomes Unix time, and is in UTC unless it has an offset.
class TimeReader {
 public:
  TimeReader(std::optional<double> unit, DateOrder order) : unit_(unit), order_(order) {}

  bool has_order() const { return order_ != DateOrder::kUnknown; }
  // Sets the date order if it is unknown and `cell` is valid in only one of the two.
  void InferOrder(std::string_view cell);
  // Call this on a log's cells in order. It returns NaN for a missing value.
  absl::StatusOr<double> ParseCell(std::string_view cell, NumberReader& numbers);

 private:
  absl::StatusOr<double> ConvertToSeconds(double number);
  double UnwrapTimeOfDay(double time_of_day);

  std::optional<double> unit_;
  // The first time, if it could be a spreadsheet's serial date, until a later one rules that out.
  std::optional<double> possible_serial_date_;
  DateOrder order_;
  double previous_time_of_day_ = 0;
  double midnight_ = 0;
};

}  // namespace fpd::csv
