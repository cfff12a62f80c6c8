#include "client/csv/time_column.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "client/csv/headers.h"
#include "client/csv/numbers.h"
#include "client/csv/times.h"

namespace fpd::csv {
namespace {

using Lines = std::span<const Sample::Line>;

bool IsTimeHeader(const std::string& header, std::string_view name) {
  const std::string_view unit = ExtractUnit(header);
  const bool has_time_unit = ParseTimeUnit(unit).has_value();
  // An uppercase T without a time unit is a temperature.
  if (name == "t" && !has_time_unit) return header == "t";
  const std::string base_name =
      has_time_unit ? header.substr(0, unit.data() - header.data() - 1) : header;
  return MatchHeader(base_name, name) != HeaderMatch::kNone;
}

std::optional<size_t> FindTimeColumnByHeader(const Layout& layout) {
  // In order of preference.
  for (const char* name : {"time", "timestamp", "datetime", "date/time", "elapsed time", "elapsed",
                           "date", "t", "millis", "micros"}) {
    for (size_t column = 0; column < layout.header.size(); ++column) {
      if (IsTimeHeader(layout.header[column], name) && !layout.IsColumnUsed(column)) return column;
    }
  }
  return std::nullopt;
}

bool HasVaryingTimes(Lines rows, size_t column) {
  const auto is_time = [&](const Row& row) { return IsTimeValue(row[column]); };
  const auto differs_from_first = [&](const Row& row) {
    return row[column] != rows.front()[column];
  };
  return 2 * std::ranges::count_if(rows, is_time) > std::ssize(rows) &&
         std::ranges::any_of(rows, differs_from_first);
}

// Matches headers such as "sim_time" or "Seconds". These are only weak evidence, because the column
// may be a timer or a component of a date.
bool HasTimeKeyword(const std::string& header) {
  constexpr std::array kKeywords = {"time", "stamp", "zeit", "tiempo", "tempo"};
  const std::string lowercase = absl::AsciiStrToLower(header);
  return header == "tout" || (header.size() > 1 && ParseTimeUnit(header).value_or(2) <= 1) ||
         std::ranges::any_of(kKeywords,
                             [&](auto keyword) { return absl::StrContains(lowercase, keyword); });
}

// Returns the time differences of consecutive rows, in ascending order. Only their regularity is
// tested, so an arbitrary unit and a default date order suffice.
std::vector<double> ComputeSortedIncrements(Lines rows, size_t column) {
  TimeReader order_detector(1, DateOrder::kUnknown);
  for (const Row& row : rows) order_detector.InferOrder(row[column]);
  TimeReader times =
      order_detector.has_order() ? order_detector : TimeReader(1, DateOrder::kDayFirst);
  NumberReader numbers(0, /*prefers_point=*/true);
  for (const Row& row : rows) numbers.InferMark(row[column]);
  std::vector<double> increments;
  double previous = std::nan("");
  for (const Row& row : rows) {
    const double time = times.ParseCell(row[column], numbers).value_or(std::nan(""));
    if (std::isfinite(time - previous)) increments.push_back(time - previous);
    previous = time;
  }
  std::ranges::sort(increments);
  return increments;
}

// Times of day qualify if at least half of the increments, of either sign, are within 25% of their
// median. Plain numbers must also have a time keyword in their header, and must never decrease.
bool HasRegularIncrements(Lines rows, size_t column, const Layout& layout) {
  const bool has_time_of_day = HasTimeOfDay(rows[rows.size() / 2][column]);
  const bool has_keyword = column < layout.header.size() && HasTimeKeyword(layout.header[column]);
  if (!has_time_of_day && !has_keyword) return false;
  const std::vector<double> increments = ComputeSortedIncrements(rows, column);
  if (increments.size() < 2 || (!has_time_of_day && increments.front() < 0)) return false;
  const double median = increments[increments.size() / 2];
  const auto is_near_median = [&](double increment) {
    return std::abs(increment - median) < std::abs(median) / 4;
  };
  return 2 * std::ranges::count_if(increments, is_near_median) >= std::ssize(rows);
}

std::optional<double> FindTimeUnit(Lines unit_rows, const std::string& header, size_t column) {
  if (const std::optional<double> unit = ParseTimeUnit(ExtractUnit(header))) return unit;
  if (const std::optional<double> unit = ParseTimeUnit(header)) return unit;
  for (const Row& row : unit_rows) {
    const std::string_view cell = row[column];
    if (const std::optional<double> unit = ParseTimeUnit(cell)) return unit;
    if (const std::optional<double> unit = ParseTimeUnit(ExtractUnit(cell))) return unit;
  }
  return std::nullopt;
}

}  // namespace

void InferTimeColumn(Lines rows, Layout& layout) {
  const std::optional<size_t> named_column = FindTimeColumnByHeader(layout);
  if (named_column && HasVaryingTimes(rows, *named_column)) {
    layout.time = named_column;
    return;
  }
  for (size_t column = 0; column < rows[rows.size() / 2].cells.size(); ++column) {
    if (layout.IsColumnUsed(column) || !HasRegularIncrements(rows, column, layout)) continue;
    layout.time = column;
    layout.notes.push_back(fmt::format("{} is taken as the time; --column time=none leaves it out",
                                       layout.DescribeColumn(column)));
    return;
  }
  if (!named_column) return;
  layout.notes.push_back(
      fmt::format("{} has no varying time values, so gaps in the log cannot be found",
                  layout.DescribeColumn(*named_column)));
}

void InferDateColumnAndUnit(Lines unit_rows, const Row& first_row, Layout& layout) {
  if (!layout.time) return;
  const size_t time = *layout.time;
  const auto is_date_only = [&](size_t i) {
    return HasDate(first_row[i]) && !HasTimeOfDay(first_row[i]);
  };
  const auto is_time_of_day_only = [&](size_t i) {
    return HasTimeOfDay(first_row[i]) && !HasDate(first_row[i]);
  };
  if (is_date_only(time) && is_time_of_day_only(time + 1)) {
    layout.date = time;
    layout.time = time + 1;
  } else if (is_time_of_day_only(time) && time > 0 && is_date_only(time - 1)) {
    layout.date = time - 1;
  } else if (is_time_of_day_only(time) && is_date_only(time + 1)) {
    layout.date = time + 1;
  }
  if (*layout.time < layout.header.size()) {
    layout.time_unit = FindTimeUnit(unit_rows, layout.header[*layout.time], *layout.time);
  }
}

}  // namespace fpd::csv
