#include "client/csv/header_row.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "client/csv/headers.h"
#include "client/csv/numbers.h"
#include "client/csv/times.h"

namespace fpd::csv {
namespace {

// A whitespace separator also splits a unit from its name, and a date from its time of day. This
// rejoins the units, and inserts a name for the date column.
std::vector<std::string> RejoinHeaderNames(const Sample& sample, const Row& row) {
  std::vector<std::string> names;
  for (const std::string_view cell : row.cells) {
    if (names.empty() && (cell == "#" || cell == "%")) continue;
    if (!names.empty() && (cell.starts_with('(') || cell.starts_with('['))) {
      names.back().append(" ").append(cell);
    } else {
      names.emplace_back(cell);
    }
  }
  if (sample.data_start == sample.lines.size() || names.size() + 1 != sample.width) return names;
  const Row& data_row = sample.lines[sample.data_start];
  for (size_t i = 0; i < names.size(); ++i) {
    if (HasDate(data_row[i]) && HasTimeOfDay(data_row[i + 1])) {
      names.insert(names.begin() + i, "date");
      break;
    }
  }
  return names;
}

bool IsAligned(const Sample& sample, size_t name_count) {
  if (sample.data_start == sample.lines.size()) return true;
  if (sample.separator == kWhitespace && name_count > sample.width) return false;
  // Free text may extend beyond the last named column, but numbers may not.
  const std::vector<std::string_view>& cells = sample.lines[sample.data_start].cells;
  return std::none_of(cells.begin() + std::min(name_count, cells.size()), cells.end(), IsNumeric);
}

}  // namespace

std::optional<HeaderRow> FindHeaderRow(const Sample& sample,
                                       const std::vector<std::string>& expected_names) {
  // 16 names suffice to identify the header, and bound the cost when there are many signals.
  const std::span tested_names =
      std::span(expected_names).first(std::min<size_t>(expected_names.size(), 16));
  std::optional<HeaderRow> best;
  std::tuple<int64_t, bool> best_score;
  for (size_t i = 0; i < sample.data_start; ++i) {
    const Sample::Line& line = sample.lines[i];
    HeaderRow row{.line_index = i, .names = {line.cells.begin(), line.cells.end()}};
    if (sample.separator == kWhitespace) row.names = RejoinHeaderNames(sample, line);
    row.is_aligned = IsAligned(sample, row.names.size());
    const int64_t match_count = std::ranges::count_if(tested_names, [&](const std::string& name) {
      return std::ranges::any_of(row.names, [&](const std::string& cell) {
        return MatchHeader(cell, name) != HeaderMatch::kNone;
      });
    });
    const bool has_values = std::ranges::any_of(line.cells, [](std::string_view cell) {
      return IsNumeric(cell) || HasDate(cell) || HasTimeOfDay(cell);
    });
    if (match_count < 2 && (has_values || row.names.size() < 2)) continue;
    const std::tuple score(match_count, row.is_aligned);
    // A repeated header starts a concatenated log. Keep the first, so that no row is skipped.
    if (best && (score < best_score || row.names == best->names)) continue;
    best = std::move(row);
    best_score = score;
  }
  return best;
}

}  // namespace fpd::csv
