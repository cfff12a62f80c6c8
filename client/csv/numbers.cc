#include "client/csv/numbers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <limits>
#include <memory>
#include <optional>
#include <string>

#include "proto/support/status.h"

namespace fpd::csv {
namespace {

constexpr size_t kMaxNumberLength = 400;

bool ParseEntireText(std::string_view text, char mark, double& value) {
  const char* const end = std::to_address(text.end());
  const auto [parsed_end, error] = fast_float::from_chars_advanced(
      std::to_address(text.begin()), end, value,
      fast_float::parse_options(fast_float::chars_format::general, mark));
  return parsed_end == end && error == std::errc();
}

// Removes the thousands separators from text such as 1,234,567. Returns false if one is misplaced.
bool RemoveGroupSeparators(std::string& integer_part) {
  const size_t first = integer_part.find_first_of(".,'");
  if (first == std::string::npos) return true;
  if (first == 0 || first > 3 || integer_part[0] == '0' || (integer_part.size() - first) % 4 != 0)
    return false;
  const char separator = integer_part[first];
  for (size_t i = first; i < integer_part.size(); ++i) {
    if ((integer_part[i] == separator) != ((i - first) % 4 == 0)) return false;
  }
  std::erase(integer_part, separator);
  return true;
}

std::optional<double> ParseWithMark(std::string_view cell, char mark) {
  if (cell.empty() || cell.size() > kMaxNumberLength) return std::nullopt;
  // Every kind of space is a thousands separator, like the apostrophe. D is Fortran's exponent.
  std::string text = absl::StrReplaceAll(std::string(cell), {{"\u2212", "-"},
                                                             {" ", "'"},
                                                             {"\u00A0", "'"},
                                                             {"\u202F", "'"},
                                                             {"\u2009", "'"},
                                                             {"\u2019", "'"},
                                                             {"D", "e"}});
  const bool is_negative = text[0] == '-';
  if (is_negative || text[0] == '+') text.erase(0, 1);
  const size_t integer_length = std::min({text.find(mark), text.find_first_of("eE"), text.size()});
  std::string integer_part = text.substr(0, integer_length);
  double value = 0;
  if (text.find_first_of("0123456789.,") != 0 || !RemoveGroupSeparators(integer_part) ||
      !ParseEntireText(integer_part + text.substr(integer_length), mark, value)) {
    return std::nullopt;
  }
  return is_negative ? -value : value;
}

std::optional<double> ParseBoolean(std::string_view cell) {
  // Spreadsheets write Boolean values in the language of their locale.
  constexpr std::array kTrueWords = {"true", "on",        "yes",        "wahr",
                                     "vrai", "verdadero", "verdadeiro", "vero"};
  constexpr std::array kFalseWords = {"false", "off", "no", "falsch", "faux", "falso"};
  const std::string word = absl::AsciiStrToLower(std::string(cell.substr(0, 11)));
  if (std::ranges::contains(kTrueWords, word)) return 1;
  if (std::ranges::contains(kFalseWords, word)) return 0;
  return std::nullopt;
}

bool IsMissingValue(std::string_view cell) {
  const auto has_any = [&](std::string_view characters) {
    return cell.find_first_of(characters) != std::string_view::npos;
  };
  // EF BC starts the UTF-8 encoding of a fullwidth digit.
  const bool is_word = !has_any("0123456789") && !cell.contains("\xEF\xBC");
  const bool is_error = has_any(std::string_view("#\0", 2));
  // The result of an interrupted write, possibly followed directly by the start of the next row.
  const bool is_truncated = cell.starts_with('"') ||
                            (cell.find_first_not_of("0123456789.,+-eE") == std::string_view::npos &&
                             (!cell.ends_with('-') || has_any("eE")));
  return is_word || is_error || is_truncated;
}

std::string_view GetMarkName(char mark) { return mark == '.' ? "point" : "comma"; }

}  // namespace

bool IsNumeric(std::string_view cell) {
  double value = 0;
  if (ParseEntireText(cell, '.', value)) return true;
  if (cell.find_first_of("0123456789") == std::string_view::npos) {
    return ParseBoolean(cell).has_value();
  }
  return ParseWithMark(cell, '.') || ParseWithMark(cell, ',');
}

size_t CountDecimalPlaces(std::string_view cell) {
  const size_t mark = cell.find_last_of(".,");
  return mark == std::string_view::npos ? 0 : cell.size() - mark - 1;
}

void NumberReader::InferMark(std::string_view cell) {
  if (has_mark() || cell.find_first_of(".,") == std::string_view::npos) return;
  const bool is_valid_with_point = ParseWithMark(cell, '.').has_value();
  if (is_valid_with_point != ParseWithMark(cell, ',').has_value())
    mark_ = is_valid_with_point ? '.' : ',';
}

bool NumberReader::ParsePlainNumber(std::string_view cell, double& value) const {
  return ParseEntireText(cell, has_mark() ? mark_ : '\n', value);
}

absl::StatusOr<double> NumberReader::ParseCell(std::string_view cell) {
  if (double value = 0; ParsePlainNumber(cell, value)) return value;
  if (cell.empty()) return std::numeric_limits<double>::quiet_NaN();
  if (const std::optional<double> value = ParseBoolean(cell)) return *value;
  InferMark(cell);
  if (!has_mark() && prefers_point_ && cell.contains('.')) mark_ = '.';
  const char mark = has_mark() ? mark_ : '.';
  const char other_mark = mark == '.' ? ',' : '.';
  const std::optional<double> value = ParseWithMark(cell, mark);
  if (value && has_mark()) return *value;
  const std::optional<double> other_value = ParseWithMark(cell, other_mark);
  if (value && value == other_value) return *value;
  if (value && other_value) {
    return MakeInvalidArgumentError(
        "'{}' is ambiguous: it may be {} or {}; give --decimal point or --decimal comma", cell,
        *value, *other_value);
  }
  if (other_value) {
    return MakeInvalidArgumentError("'{}' has a decimal {}, but the log has a decimal {}", cell,
                                    GetMarkName(other_mark), GetMarkName(mark));
  }
  if (IsMissingValue(cell)) return std::numeric_limits<double>::quiet_NaN();
  return MakeInvalidArgumentError("'{:.40}' is not a number", cell);
}

}  // namespace fpd::csv
