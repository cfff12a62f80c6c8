#include "client/csv/times.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <string>
#include <utility>

#include "proto/support/status.h"

namespace fpd::csv {
namespace {

constexpr double kSecondsPerDay = 86400;

struct Date {
  int year = 0;
  int month = 0;
  int day = 0;
  bool is_order_ambiguous = false;  // It was parsed as day first, but may be month first.
};

struct Timestamp {
  std::optional<Date> date;
  std::optional<double> time_of_day;  // Seconds after midnight, in UTC.
  bool has_two_fields = false;
};

// Parses a date, a time of day, or a date followed by a time of day.
class TimestampParser {
 public:
  explicit TimestampParser(std::string_view text) : remaining_(text) {}

  std::optional<Timestamp> Parse() {
    Timestamp timestamp;
    const std::string_view text = remaining_;
    timestamp.date = ConsumeDate();
    if (!timestamp.date) remaining_ = text;
    SkipAny(" ,T_-");
    if (!remaining_.empty() && !ConsumeTimeOfDay(timestamp)) return std::nullopt;
    if (!remaining_.empty() || (!timestamp.date && !timestamp.time_of_day)) return std::nullopt;
    return timestamp;
  }

 private:
  struct Digits {
    int value = 0;
    int count = 0;
  };

  Digits ConsumeDigits(int max_count = 4) {
    Digits digits;
    for (; digits.count < max_count && !remaining_.empty() && absl::ascii_isdigit(remaining_[0]);
         ++digits.count) {
      digits.value = 10 * digits.value + (remaining_[0] - '0');
      remaining_.remove_prefix(1);
    }
    return digits;
  }

  // The comparison is case-insensitive.
  bool ConsumePrefix(std::string_view lowercase) {
    if (!std::ranges::equal(remaining_.substr(0, lowercase.size()), lowercase, {},
                            [](char c) { return absl::ascii_tolower(c); })) {
      return false;
    }
    remaining_.remove_prefix(lowercase.size());
    return true;
  }

  bool SkipAny(std::string_view characters) {
    const size_t count = std::min(remaining_.find_first_not_of(characters), remaining_.size());
    remaining_.remove_prefix(count);
    return count > 0;
  }

  // `names` is a concatenation of three-letter abbreviations. Consumes a word that starts with one
  // of them and returns its 1-based index, or else returns 0.
  int ConsumeName(std::string_view names) {
    if (remaining_.empty() || !absl::ascii_isalpha(remaining_[0])) return 0;
    for (size_t i = 0; i < names.size(); i += 3) {
      if (!ConsumePrefix(names.substr(i, 3))) continue;
      while (!remaining_.empty() && absl::ascii_isalpha(remaining_[0])) remaining_.remove_prefix(1);
      return static_cast<int>(1 + i / 3);
    }
    return 0;
  }

  std::optional<Date> ConsumeDate() {
    if (ConsumeName("montuewedthufrisatsun") != 0) SkipAny(" ,");
    const bool has_dots = remaining_.substr(0, 3).contains('.');
    std::array<Digits, 3> parts;
    int month_name_index = -1;
    for (int i = 0; i < 3; ++i) {
      if (i > 0 && !SkipAny("-/. ,")) return std::nullopt;
      if (const int month = ConsumeName("janfebmaraprmayjunjulaugsepoctnovdec")) {
        parts[month_name_index = i] = {month, 2};
      } else if (parts[i] = ConsumeDigits(); parts[i].count == 0 || parts[i].count == 3) {
        return std::nullopt;
      }
    }
    const auto [first, second, third] = parts;
    if (first.count == 4) return Date{first.value, second.value, third.value};
    if (third.count == 1 || month_name_index == 2) return std::nullopt;
    const int year = third.value + (third.count == 4 ? 0 : third.value < 70 ? 2000 : 1900);
    if (month_name_index == 0) return Date{year, first.value, second.value};
    return Date{year, second.value, first.value, month_name_index < 0 && !has_dots};
  }

  bool ConsumeTimeOfDay(Timestamp& timestamp) {
    Digits hour = ConsumeDigits();
    if (hour.count == 0 || !ConsumePrefix(":")) return false;
    const Digits minute = ConsumeDigits(2);
    const bool has_two_fields = !ConsumePrefix(":");
    const Digits second = has_two_fields ? Digits{0, 2} : ConsumeDigits(2);
    if (minute.count != 2 || second.count != 2 || minute.value > 59 || second.value > 60) {
      return false;
    }
    const Digits fraction = ConsumePrefix(".") || ConsumePrefix(",") ? ConsumeDigits(9) : Digits();
    SkipAny("0123456789");
    SkipAny(" ");
    if (const bool is_pm = ConsumePrefix("pm"); is_pm || ConsumePrefix("am"))
      hour.value = hour.value % 12 + (is_pm ? 12 : 0);
    const double fractional_seconds = fraction.value / std::pow(10.0, fraction.count);
    // Only seconds have a fraction, so 12:34.5 is minutes and seconds.
    timestamp.time_of_day = has_two_fields && fraction.count > 0
                                ? 60.0 * hour.value + minute.value + fractional_seconds
                                : 3600.0 * hour.value + 60 * minute.value + second.value -
                                      ConsumeUtcOffset() + fractional_seconds;
    timestamp.has_two_fields = has_two_fields && fraction.count == 0;
    return true;
  }

  int ConsumeUtcOffset() {
    if (remaining_.empty()) return 0;
    SkipAny(" ");
    if (ConsumePrefix("z")) return 0;
    if (!ConsumePrefix("utc")) ConsumePrefix("gmt");
    const bool is_negative = ConsumePrefix("-");
    if (!is_negative && !ConsumePrefix("+")) return 0;
    const int hours = ConsumeDigits(2).value;
    ConsumePrefix(":");
    return (is_negative ? -60 : 60) * (60 * hours + ConsumeDigits(2).value);
  }

  std::string_view remaining_;
};

// Matches 20240314150000, optionally with 'T', ' ' or '_' after the day. As Unix time in
// milliseconds it would be centuries in the future, so it is unambiguous.
bool IsCompactTimestamp(std::string_view cell) {
  if (cell.size() != 14 && (cell.size() != 15 || cell.find_first_of("T _") != 8)) return false;
  return cell.starts_with("20") && std::ranges::count_if(cell, absl::ascii_isdigit) == 14;
}

std::optional<Timestamp> ParseTimestamp(std::string_view cell) {
  if (!IsCompactTimestamp(cell)) return TimestampParser(cell).Parse();
  const std::string_view time_of_day = cell.substr(cell.size() - 6);
  return TimestampParser(fmt::format("{}-{}-{} {}:{}:{}", cell.substr(0, 4), cell.substr(4, 2),
                                     cell.substr(6, 2), time_of_day.substr(0, 2),
                                     time_of_day.substr(2, 2), time_of_day.substr(4)))
      .Parse();
}

struct Duration {
  std::string_view number;
  double unit = 1;
};

// Parses text such as "0.5 sec", which is how MATLAB writes a duration.
std::optional<Duration> ParseDuration(std::string_view cell) {
  const size_t space_index = cell.rfind(' ');
  if (space_index == std::string_view::npos) return std::nullopt;
  const std::optional<double> unit = ParseTimeUnit(cell.substr(space_index + 1));
  if (!unit || !IsNumeric(cell.substr(0, space_index))) return std::nullopt;
  return Duration{cell.substr(0, space_index), *unit};
}

absl::StatusOr<double> ComputeMidnightTime(Date date, DateOrder order, std::string_view cell) {
  if (date.is_order_ambiguous && order == DateOrder::kUnknown && date.day != date.month) {
    return MakeInvalidArgumentError(
        "'{}' is ambiguous: its day may come first or second; give --date-order dmy or "
        "--date-order mdy",
        cell);
  }
  if (date.is_order_ambiguous && order == DateOrder::kMonthFirst) std::swap(date.day, date.month);
  const auto day = std::chrono::year(date.year) / std::min(date.month, 99) / std::min(date.day, 99);
  if (!day.ok())
    return MakeInvalidArgumentError("'{}' has no month {} with a day {}", cell, date.month,
                                    date.day);
  return kSecondsPerDay *
         static_cast<double>(std::chrono::sys_days(day).time_since_epoch().count());
}

}  // namespace

std::optional<double> ParseTimeUnit(std::string_view unit) {
  static constexpr std::array<std::pair<std::string_view, double>, 7> kUnits = {
      {{" ns nanosecond ", 1e-9},
       {" us \u00B5s \u03BCs usec micro microsecond ", 1e-6},
       {" ms msec milli millisecond ", 1e-3},
       {" s sec second ", 1},
       {" min minute ", 60},
       {" h hr hour ", 3600},
       {" d day ", kSecondsPerDay}}};
  std::string lowercase = absl::AsciiStrToLower(std::string(unit));
  if (lowercase.size() > 2 && lowercase.ends_with('s') && absl::ascii_isalpha(lowercase[0]))
    lowercase.pop_back();
  for (const auto& [names, seconds] : kUnits) {
    if (names.contains(" " + lowercase + " ")) return seconds;
  }
  return std::nullopt;
}

bool HasDate(std::string_view cell) {
  return ParseTimestamp(cell).value_or(Timestamp()).date.has_value();
}

bool HasTimeOfDay(std::string_view cell) {
  return ParseTimestamp(cell).value_or(Timestamp()).time_of_day.has_value();
}

bool IsTimeValue(std::string_view cell) {
  return IsNumeric(cell) || ParseTimestamp(cell) || ParseDuration(cell);
}

void TimeReader::InferOrder(std::string_view cell) {
  if (has_order()) return;
  const std::optional<Date> date = ParseTimestamp(cell).value_or(Timestamp()).date;
  if (!date || !date->is_order_ambiguous || (date->day > 12) == (date->month > 12)) return;
  order_ = date->day > 12 ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
}

absl::StatusOr<double> TimeReader::ConvertToSeconds(double number) {
  if (!unit_ && std::isfinite(number)) {
    // 1e11 seconds is over 3000 years, so a larger number is Unix time in ms, us or ns.
    unit_ = 1;
    for (int i = 0; i < 3 && number * *unit_ >= 1e11; ++i) *unit_ /= 1000;
    // The years 2000 to 2100, as a spreadsheet's serial dates.
    if (number > 36526 && number < 73051) possible_serial_date_ = number;
  } else if (possible_serial_date_ && number > *possible_serial_date_) {
    if (number - *possible_serial_date_ < 0.009) {
      return MakeInvalidArgumentError(
          "'{}' is ambiguous: it may be seconds, or a spreadsheet's days; give "
          "--time-unit s or --time-unit d",
          number);
    }
    possible_serial_date_.reset();
  }
  const double unit = unit_.value_or(1);
  return unit < 1 ? number / std::round(1 / unit) : number * unit;
}

// A decrease of more than 12 hours means that midnight has passed.
double TimeReader::UnwrapTimeOfDay(double time_of_day) {
  if (time_of_day < std::exchange(previous_time_of_day_, time_of_day) - kSecondsPerDay / 2)
    midnight_ += kSecondsPerDay;
  return midnight_ + time_of_day;
}

absl::StatusOr<double> TimeReader::ParseCell(std::string_view cell, NumberReader& numbers) {
  if (double number = 0;
      (unit_ || !IsCompactTimestamp(cell)) && numbers.ParsePlainNumber(cell, number)) {
    return ConvertToSeconds(number);
  }
  const std::optional<Timestamp> timestamp = ParseTimestamp(cell);
  if (!timestamp) {
    if (const std::optional<Duration> duration = ParseDuration(cell)) {
      FPD_ASSIGN_OR_RETURN(const double number, numbers.ParseCell(duration->number));
      return number * duration->unit;
    }
    const absl::StatusOr<double> number = numbers.ParseCell(cell);
    if (number.ok()) return ConvertToSeconds(*number);
    return IsNumeric(cell) ? number.status()
                           : MakeInvalidArgumentError("'{:.40}' is not a time", cell);
  }
  const double time_of_day = timestamp->time_of_day.value_or(0);
  if (const std::optional<Date>& date = timestamp->date) {
    if (date->is_order_ambiguous) InferOrder(cell);
    FPD_ASSIGN_OR_RETURN(const double midnight, ComputeMidnightTime(*date, order_, cell));
    return midnight + time_of_day;
  }
  if (!timestamp->has_two_fields || unit_ == 60) return UnwrapTimeOfDay(time_of_day);
  if (unit_ == 1) return time_of_day / 60;
  return MakeInvalidArgumentError(
      "'{}' is ambiguous: it may end in minutes or seconds; give --time-unit min or "
      "--time-unit s",
      cell);
}

}  // namespace fpd::csv
