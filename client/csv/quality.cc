#include "client/csv/quality.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "client/csv/headers.h"

namespace fpd::csv {
namespace {

std::string GetLowercasePrefix(std::string_view cell) {
  return absl::AsciiStrToLower(std::string(cell.substr(0, 4)));
}

bool StartsWithBad(std::string_view cell) { return GetLowercasePrefix(cell).starts_with("bad"); }

bool StartsWithGood(std::string_view cell) { return GetLowercasePrefix(cell) == "good"; }

// In OPC Classic, the quality codes from 192 to 219 are good.
bool IsGoodQuality(std::string_view cell) {
  int code = 0;
  return StartsWithGood(cell) || GetLowercasePrefix(cell) == "ok" ||
         (absl::SimpleAtoi(std::string(cell), &code) && code >= 192 && code <= 219);
}

// A product grade can also be "good" or "bad", but is never one of these OPC status names.
bool IsOpcStatusName(std::string_view cell) {
  constexpr std::array kNames = {"BadCommFailure",
                                 "BadCommunicationError",
                                 "BadConfigurationError",
                                 "BadDeviceFailure",
                                 "BadLastKnownValue",
                                 "BadNoCommunication",
                                 "BadNoData",
                                 "BadNotConnected",
                                 "BadOutOfService",
                                 "BadSensorFailure",
                                 "BadWaitingForInitialData",
                                 "GoodLocalOverride",
                                 "UncertainLastUsableValue",
                                 "UncertainSensorNotAccurate"};
  return std::ranges::any_of(
      kNames, [&](const char* name) { return MatchHeader(cell, name) != HeaderMatch::kNone; });
}

bool HasSignalQualityHeader(const Layout& layout, size_t column) {
  return std::ranges::any_of(layout.signals, [&](size_t signal) {
    return signal < layout.header.size() &&
           MatchHeader(layout.header[column], layout.header[signal] + " quality") !=
               HeaderMatch::kNone;
  });
}

bool HasMatchingCell(std::span<const Sample::Line> rows, size_t column,
                     bool (*predicate)(std::string_view)) {
  return std::ranges::any_of(rows, [&](const Row& row) { return predicate(row[column]); });
}

}  // namespace

bool HasBadQuality(const Row& row, const Layout& layout) {
  return std::ranges::any_of(layout.quality, [&](size_t column) {
    return layout.requires_good_quality ? !IsGoodQuality(row[column]) : StartsWithBad(row[column]);
  });
}

void SetQualityColumn(std::span<const Sample::Line> rows, size_t column, Layout& layout) {
  layout.quality = {column};
  // Some columns flag only the bad rows, and are otherwise empty or 0, which is good in OPC UA.
  layout.requires_good_quality =
      HasMatchingCell(rows, column, IsGoodQuality) || !HasMatchingCell(rows, column, StartsWithBad);
}

void InferQualityColumns(std::span<const Sample::Line> rows, std::string_view label,
                         Layout& layout) {
  for (size_t column = 0; column < layout.header.size(); ++column) {
    const bool has_generic_header =
        MatchHeader(layout.header[column], "quality") != HeaderMatch::kNone;
    if (layout.IsColumnUsed(column) ||
        !(has_generic_header || HasSignalQualityHeader(layout, column)))
      continue;
    const auto has_cell = [&](auto predicate) { return HasMatchingCell(rows, column, predicate); };
    // A generic "Quality" column refers to the preceding column, which may not be a signal.
    const bool is_certain =
        has_generic_header
            ? std::ranges::contains(layout.signals, column - 1) && has_cell(IsOpcStatusName)
            : has_cell(StartsWithGood) || has_cell(StartsWithBad);
    if (is_certain) {
      layout.quality.push_back(column);
      layout.notes.push_back(
          fmt::format("rows that {0} marks as bad are dropped; --column {1}=none keeps them, and "
                      "--column {1}={2} "
                      "drops all that it does not mark as good",
                      layout.DescribeColumn(column), label, column + 1));
    } else if (has_cell(IsGoodQuality) || has_cell(StartsWithBad)) {
      layout.notes.push_back(
          fmt::format("{} was not read; if it marks bad measurements, import with --column {}={}",
                      layout.DescribeColumn(column), label, column + 1));
    }
  }
}

}  // namespace fpd::csv
