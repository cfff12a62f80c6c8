#include "client/csv/sample.h"

#include <algorithm>
#include <map>

#include "client/csv/input_buffer.h"
#include "client/csv/numbers.h"

namespace fpd::csv {
namespace {

constexpr size_t kMaxSampleLines = 1000;
constexpr size_t kMaxSampleDataLines = 200;
constexpr size_t kMinRegularRunLength = 3;

Sample SplitSample(std::string_view text, char separator) {
  Sample sample{.separator = separator};
  std::map<size_t, int> width_counts;
  size_t data_line_count = 0;
  for (Sample::Line line{{}, 0, 1}; line.offset < std::min(text.size(), kMaxRowBytes) &&
                                    sample.lines.size() < kMaxSampleLines &&
                                    data_line_count < kMaxSampleDataLines;) {
    SplitRow(text.substr(line.offset), separator, line);
    line.numeric_cell_count = std::ranges::count_if(line.cells, IsNumeric);
    if (line.CountFilledCells() > 0) sample.lines.push_back(line);
    if (sample.IsDataLine(line)) {
      ++width_counts[line.cells.size()];
      ++data_line_count;
    }
    line.offset += line.byte_count;
    line.number += line.line_count;
  }
  int max_count = 0;
  for (const auto& [width, count] : width_counts) {
    if (count < max_count) continue;
    max_count = count;
    sample.width = width;
  }
  // If no run reaches kMinRegularRunLength lines, the last run is used.
  size_t run_length = 0;
  sample.data_start = sample.lines.size();
  for (size_t i = 0; i < sample.lines.size() && run_length < kMinRegularRunLength; ++i) {
    const Sample::Line& line = sample.lines[i];
    run_length = sample.IsDataLine(line) && line.cells.size() == sample.width ? run_length + 1 : 0;
    if (run_length == 1) sample.data_start = i;
  }
  return sample;
}

// Detects a cell such as "5;2", which results from splitting "1,5;2,5" at its commas.
bool IsWronglySplit(std::string_view cell) {
  return !cell.empty() &&
         cell.find_first_not_of("0123456789.,;|+-eE \t") == std::string_view::npos &&
         cell.find_first_of(",;| \t") != std::string_view::npos && !IsNumeric(cell);
}

double ScoreSeparator(const Sample& sample) {
  double score = 0;
  double regular_line_count = 0;
  for (const Sample::Line& line : sample.lines) {
    if (!sample.IsDataLine(line) || line.cells.size() != sample.width) continue;
    ++regular_line_count;
    const auto wrongly_split_count =
        static_cast<double>(std::ranges::count_if(line.cells, IsWronglySplit));
    score +=
        std::max(0.1, static_cast<double>(line.numeric_cell_count) - 1.5 * wrongly_split_count);
  }
  score *= regular_line_count / static_cast<double>(sample.lines.size() + 1);
  // A header with the same cell count as the data rows is strong evidence for the separator.
  const auto is_header = [&](const Sample::Line& line) {
    return line.numeric_cell_count == 0 && line.cells.size() == sample.width;
  };
  if (std::any_of(sample.lines.begin(), sample.lines.begin() + sample.data_start, is_header)) {
    score *= 4;
  }
  // Commas and whitespace also occur within cells, whereas the other separators rarely do.
  return sample.separator == ',' || sample.separator == kWhitespace ? score : 2 * score;
}

}  // namespace

Sample SampleLog(std::string_view text) {
  Sample best = SplitSample(text, ',');
  for (const char separator : {'\t', ';', '|', kWhitespace}) {
    if (!text.substr(0, kMaxRowBytes).contains(separator) && separator != kWhitespace) {
      continue;
    }
    Sample sample = SplitSample(text, separator);
    if (ScoreSeparator(sample) > ScoreSeparator(best)) best = std::move(sample);
  }
  return best;
}

}  // namespace fpd::csv
