#include "client/csv/splitter.h"

#include <algorithm>
#include <utility>

#include "client/csv/input_buffer.h"

namespace fpd::csv {
namespace {

class RowScanner {
 public:
  RowScanner(std::string_view text, char separator)
      : next_(text.data()),
        end_(text.data() + text.size()),
        separator_(separator),
        alternate_separator_(separator == kWhitespace ? '\t' : separator) {}

  void ScanRow(Row& row) {
    const char* const start = next_;
    row.cells.clear();
    row.line_count = 1;
    ConsumeMonitorTimestamp(row);
    do {
      next_ = SkipPadding(next_);
      if (separator_ == kWhitespace && IsLineEnd(next_)) break;
      if (next_ == end_ || *next_ != '"' || !ConsumeQuotedCell(row)) ConsumePlainCell(row);
    } while (ConsumeSeparator());
    row.has_line_end = next_ != end_;
    if (row.has_line_end) next_ += std::string_view(next_, end_).starts_with("\r\n") ? 2 : 1;
    row.byte_count = next_ - start;
  }

 private:
  bool IsPadding(char c) const { return c == ' ' || (c == '\t' && separator_ != '\t'); }
  bool IsLineEnd(const char* position) const {
    return position == end_ || *position == '\n' || *position == '\r';
  }
  bool IsCellEnd(const char* position) const {
    return IsLineEnd(position) || *position == separator_ || *position == alternate_separator_;
  }
  const char* SkipPadding(const char* position) const {
    while (position != end_ && IsPadding(*position)) ++position;
    return position;
  }

  // Arduino's serial monitor starts each line with "15:00:00.250 -> ", whatever the separator.
  void ConsumeMonitorTimestamp(Row& row) {
    constexpr size_t kTimestampLength = 12;
    constexpr std::string_view kArrow = " -> ";
    const std::string_view line(next_, end_);
    if (line.size() < kTimestampLength || !line.substr(kTimestampLength).starts_with(kArrow) ||
        line[2] != ':' || line.find_first_not_of("0123456789:.") != kTimestampLength) {
      return;
    }
    row.cells.push_back(line.substr(0, kTimestampLength));
    next_ += kTimestampLength + kArrow.size();
  }

  bool ConsumeSeparator() {
    if (IsLineEnd(next_)) return false;
    ++next_;
    return true;
  }

  void ConsumePlainCell(Row& row) {
    const char* last = next_;
    while (!IsCellEnd(last)) ++last;
    const char* const first = std::exchange(next_, last);
    while (last != first && IsPadding(last[-1])) --last;
    row.cells.emplace_back(first, last);
  }

  // Returns false unless the quote closes at the end of a cell. Such a quote belongs to a truncated
  // row, and must not consume the following rows.
  bool ConsumeQuotedCell(Row& row) {
    const std::string_view remaining =
        std::string_view(next_ + 1, end_).substr(0, kMaxRowBytes / 2);
    size_t closing_quote = remaining.find('"');
    while (closing_quote != std::string_view::npos &&
           remaining.substr(closing_quote).starts_with("\"\"")) {
      closing_quote = remaining.find('"', closing_quote + 2);
    }
    if (closing_quote == std::string_view::npos) return false;
    const char* cell_end = remaining.data() + closing_quote + 1;
    if (separator_ != kWhitespace) cell_end = SkipPadding(cell_end);
    if (!IsCellEnd(cell_end)) return false;
    std::string_view cell = remaining.substr(0, closing_quote);
    row.line_count += std::ranges::count(cell, '\n');
    while (cell.starts_with(' ')) cell.remove_prefix(1);
    while (cell.ends_with(' ')) cell.remove_suffix(1);
    row.cells.push_back(cell);
    next_ = cell_end;
    return true;
  }

  const char* next_;
  const char* const end_;
  const char separator_;
  const char alternate_separator_;
};

}  // namespace

size_t Row::CountFilledCells() const {
  size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

void SplitRow(std::string_view text, char separator, Row& row) {
  RowScanner(text, separator).ScanRow(row);
}

}  // namespace fpd::csv
