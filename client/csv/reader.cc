#include "client/csv/reader.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "client/csv/headers.h"
#include "client/csv/quality.h"
#include "proto/support/status.h"

namespace fpd::csv {
namespace {

constexpr size_t kValuesPerBatch = 1 << 16;
// The maximum number of summary rows at the end of a log.
constexpr size_t kMaxLabeledSummaryRows = 8;
constexpr size_t kMaxUnlabeledSummaryRows = 3;
// The input buffer holds fewer bytes than this only near the end of the log.
constexpr size_t kEndOfLogBytes = kMaxRowBytes / 4;

// Whether `cell` is a typical label of a spreadsheet's summary row.
bool IsSummaryLabel(std::string_view cell) {
  if (cell.empty() || !absl::ascii_isalpha(cell[0])) return false;
  constexpr std::array kWords = {"total", "totals", "sum", "average", "mean", "min", "max"};
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return std::ranges::contains(kWords, absl::AsciiStrToLower(std::string(cell.substr(0, 8))));
}

// "min" and "max" are ambiguous, because they can also be operating modes of a plant.
bool IsExtremumLabel(std::string_view cell) {
  if (cell.size() != 3) return false;
  const std::string word = absl::AsciiStrToLower(std::string(cell));
  return word == "min" || word == "max";
}

}  // namespace

absl::StatusOr<Reader> Reader::Open(std::istream& stream, const v1::Environment& environment,
                                    const ReadOptions& options) {
  FPD_ASSIGN_OR_RETURN(InputBuffer input, InputBuffer::Open(stream, options.encoding));
  if (input.text().size() > kMaxRowBytes && input.text().find_first_of("\r\n") > kMaxRowBytes) {
    return MakeInvalidArgumentError("line 1 is longer than {} bytes", kMaxRowBytes);
  }
  const Sample sample = SampleLog(input.text());
  FPD_ASSIGN_OR_RETURN(Layout layout, FindLayout(sample, environment, options.columns));
  return Reader(std::move(input), sample, std::move(layout), environment, options);
}

Reader::Reader(InputBuffer input, const Sample& sample, Layout layout,
               const v1::Environment& environment, const ReadOptions& options)
    : input_(std::move(input)),
      separator_(sample.separator),
      layout_(std::move(layout)),
      state_count_(environment.states_size()),
      disturbance_count_(environment.disturbances_size()),
      validator_(sample, layout_),
      summary_detector_(layout_.signals, state_count_),
      // Spreadsheets use semicolons in locales where the point is the thousands separator.
      numbers_(options.decimal_mark, separator_ != ';'),
      times_(options.time_unit ? options.time_unit : layout_.time_unit, options.date_order),
      values_(layout_.signals.size()),
      line_number_(sample.lines[layout_.first_data_line].number),
      missing_counts_(layout_.signals.size()) {
  input_.Skip(sample.lines[layout_.first_data_line].offset);
  InferFormats();
}

// Scans the buffered rows for the decimal mark and the date order, because a later value usually
// resolves an ambiguous one.
void Reader::InferFormats() {
  std::string_view text = input_.text();
  SplitRow(text, separator_, row_);
  first_cell_ = row_[0];
  const std::optional<size_t> date = layout_.date ? layout_.date : layout_.time;
  const bool is_year_last = date && HasDate(row_[*date]) && row_[*date].find_first_of("/-") < 3;
  while (!text.empty() && (!numbers_.has_mark() || (is_year_last && !times_.has_order()))) {
    SplitRow(text, separator_, row_);
    text.remove_prefix(row_.byte_count);
    if (!IsValidDataRow()) continue;
    for (const size_t column : layout_.signals) numbers_.InferMark(row_[column]);
    if (layout_.time) numbers_.InferMark(row_[*layout_.time]);
    if (is_year_last) times_.InferOrder(row_[*date]);
  }
}

absl::StatusOr<bool> Reader::ReadBatch(v1::Rows& rows) {
  rows.Clear();
  const int64_t initial_row_count = row_count_;
  const auto max_row_count =
      static_cast<int64_t>(1 + kValuesPerBatch / (layout_.signals.size() + 3));
  for (; row_count_ - initial_row_count < max_row_count; line_number_ += row_.line_count) {
    FPD_RETURN_IF_ERROR(input_.Fill());
    if (input_.text().empty()) break;
    SplitRow(input_.text(), separator_, row_);
    if (row_.byte_count > kMaxRowBytes) {
      return MakeInvalidArgumentError("line {} is longer than {} bytes", line_number_,
                                      kMaxRowBytes);
    }
    input_.Skip(row_.byte_count);
    if (row_.CountFilledCells() == 0) {
      pending_empty_row_count_ += row_.cells.size() > 1 ? 1 : 0;
    } else if (!IsComment()) {
      interior_empty_row_count_ += std::exchange(pending_empty_row_count_, 0);
      FPD_RETURN_IF_ERROR(AppendRow(rows));
    }
  }
  if (input_.text().empty()) FPD_RETURN_IF_ERROR(CheckEverySignalHasValues());
  return row_count_ > initial_row_count;
}

// A line with a numeric cell is not a comment: it is a data row that is commented out, or one that
// starts with a spreadsheet error such as #DIV/0!.
bool Reader::IsComment() const {
  const std::string_view first = row_[0];
  return first.starts_with('#') && !first.ends_with('!') && first != "#N/A" &&
         std::ranges::none_of(row_.cells, IsNumeric);
}

std::vector<Row> Reader::PeekNumericRows(size_t max_row_count) const {
  std::vector<Row> next_rows;
  Row next;
  for (std::string_view remaining = input_.text();
       !remaining.empty() && next_rows.size() < max_row_count;
       remaining.remove_prefix(next.byte_count)) {
    SplitRow(remaining, separator_, next);
    if (std::ranges::any_of(next.cells, IsNumeric)) next_rows.push_back(next);
  }
  return next_rows;
}

// If the first column holds text, a summary label counts only at the end of the log, and "min" or
// "max" only next to an unambiguous summary row.
bool Reader::IsLabeledSummary() const {
  if (!IsSummaryLabel(row_[0]) || layout_.episode == 0 || IsSummaryLabel(first_cell_)) return false;
  if (layout_.is_first_column_numeric) return true;
  const std::vector<Row> next_rows = PeekNumericRows(kMaxLabeledSummaryRows);
  if (next_rows.size() == kMaxLabeledSummaryRows ||
      !std::ranges::all_of(next_rows, [](const Row& row) { return IsSummaryLabel(row[0]); })) {
    return false;
  }
  const auto has_extremum_label = [](const Row& row) { return IsExtremumLabel(row[0]); };
  return has_summary_started_ || layout_.IsColumnUsed(0) || !has_extremum_label(row_) ||
         !std::ranges::all_of(next_rows, has_extremum_label);
}

bool Reader::IsValidDataRow() const {
  const std::string_view first = row_[0];
  if (!validator_.IsValid(row_) || first == "#" || IsLabeledSummary()) return false;
  return !(layout_.is_first_column_numeric && first.starts_with('#') && IsNumeric(first.substr(1)));
}

// Concatenated logs may order their columns differently, which is an error.
absl::Status Reader::CheckRepeatedHeader() const {
  if (std::ranges::any_of(row_.cells, IsNumeric)) return absl::OkStatus();
  for (const size_t column : layout_.signals) {
    if (column >= layout_.header.size()) continue;
    const auto matches_header = [&](std::string_view cell) {
      return !cell.empty() && MatchHeader(cell, layout_.header[column]) != HeaderMatch::kNone;
    };
    if (!matches_header(row_[column]) && std::ranges::any_of(row_.cells, matches_header)) {
      return MakeInvalidArgumentError(
          "line {} is a header that moves {}; put the rest in a file of its own", line_number_,
          layout_.DescribeColumn(column));
    }
  }
  return absl::OkStatus();
}

void Reader::DropRow() {
  row_.cells.clear();
  if (dropped_row_count_++ == 0) first_dropped_line_ = line_number_;
}

void Reader::RecordWarning(std::string_view defect) {
  if (!defect.empty())
    ++warnings_.try_emplace(defect, Warning{line_number_, row_count_}).first->second.row_count;
}

void Reader::CheckUnlabeledSummary() {
  if (IsExtremumLabel(row_[0]) && layout_.episode != 0 && PeekNumericRows(1).empty()) {
    RecordWarning("may hold the minima or maxima of the rows above");
  }
  const bool lacks_first_number = layout_.is_first_column_numeric && row_[0].empty() &&
                                  !std::ranges::contains(layout_.signals, 0);
  const SummaryDetector::Confidence confidence =
      summary_detector_.ClassifyRow(row_, values_, lacks_first_number);
  if (confidence == SummaryDetector::Confidence::kNone ||
      PeekNumericRows(kMaxUnlabeledSummaryRows).size() == kMaxUnlabeledSummaryRows) {
    return;
  }
  has_summary_started_ |= confidence == SummaryDetector::Confidence::kCertain;
  if (has_summary_started_) {
    DropRow();
    std::ranges::fill(values_, std::nan(""));
  } else {
    RecordWarning("may hold the totals or averages of the rows above");
  }
}

absl::Status Reader::ParseSignalValues() {
  for (size_t i = 0; i < values_.size(); ++i) {
    const std::string_view cell = row_[layout_.signals[i]];
    if (numbers_.ParsePlainNumber(cell, values_[i])) continue;
    const absl::StatusOr<double> value = numbers_.ParseCell(cell);
    if (!value.ok()) return AddLocation(layout_.signals[i], value.status());
    values_[i] = *value;
    if (std::isnan(*value)) {
      ++missing_counts_[i];
      FPD_RETURN_IF_ERROR(CheckRepeatedHeader());
    }
  }
  return absl::OkStatus();
}

absl::Status Reader::AppendRow(v1::Rows& rows) {
  if (!IsValidDataRow() || (row_count_ == 0 && validator_.is_first_row_truncated())) {
    FPD_RETURN_IF_ERROR(CheckRepeatedHeader());
    has_summary_started_ |= !layout_.is_first_column_numeric && IsLabeledSummary();
    DropRow();
  } else if (HasBadQuality(row_, layout_)) {
    FPD_RETURN_IF_ERROR(CheckRepeatedHeader());
    for (const size_t column : layout_.signals) row_.cells[column] = {};
  } else {
    RecordWarning(validator_.DescribeSuspectedDefect(row_, row_count_ == 0));
  }
  FPD_RETURN_IF_ERROR(ParseSignalValues());
  if (input_.text().size() < kEndOfLogBytes) {
    CheckUnlabeledSummary();
    summary_detector_.RecordDecimalPlaces(row_);
  }
  summary_detector_.AddValues(values_);
  for (size_t i = 0; i < values_.size(); ++i) {
    if (i < state_count_) {
      rows.add_states(values_[i]);
    } else if (i < state_count_ + disturbance_count_) {
      rows.add_disturbances(values_[i]);
    } else {
      rows.add_actions(values_[i]);
    }
  }
  ++row_count_;
  return AppendLabels(rows);
}

absl::Status Reader::AppendLabels(v1::Rows& rows) {
  if (layout_.episode) {
    // An empty cell continues the episode, because a label may appear only in its first row.
    if (const std::string_view label = row_[*layout_.episode];
        !label.empty() && label != episode_label_) {
      episode_label_ = label;
      ++episode_;
    }
    rows.add_episodes(episode_);
  }
  if (layout_.step) {
    const absl::StatusOr<double> step = numbers_.ParseCell(row_[*layout_.step]);
    if (!step.ok()) return AddLocation(*layout_.step, step.status());
    rows.add_steps(std::abs(*step) < 9e18 ? static_cast<int64_t>(*step) : -1);
  }
  if (layout_.excluded) {
    const absl::StatusOr<double> excluded = numbers_.ParseCell(row_[*layout_.excluded]);
    if (!excluded.ok()) return AddLocation(*layout_.excluded, excluded.status());
    rows.add_excluded(*excluded > 0);
  }
  if (layout_.time) {
    const absl::StatusOr<double> time = ParseTime();
    if (!time.ok()) return AddLocation(layout_.date.value_or(*layout_.time), time.status());
    rows.add_times(*time);
  }
  return absl::OkStatus();
}

absl::StatusOr<double> Reader::ParseTime() {
  const std::string_view time = row_[layout_.time.value_or(0)];
  if (!layout_.date) return times_.ParseCell(time, numbers_);
  const std::string_view date = row_[*layout_.date];
  if (date.empty() || time.empty()) return std::nan("");
  return times_.ParseCell(timestamp_buffer_.assign(date).append(" ").append(time), numbers_);
}

absl::Status Reader::CheckEverySignalHasValues() const {
  const auto empty_column = std::ranges::find(missing_counts_, row_count_);
  if (empty_column == missing_counts_.end()) return absl::OkStatus();
  return MakeInvalidArgumentError(
      "{} holds no numbers",
      layout_.DescribeColumn(layout_.signals[empty_column - missing_counts_.begin()]));
}

absl::Status Reader::AddLocation(size_t column, const absl::Status& status) const {
  return MakeInvalidArgumentError("line {}, {}: {}", line_number_, layout_.DescribeColumn(column),
                                  GetErrorMessage(status));
}

std::vector<std::string> Reader::GetNotes(bool resampled) const {
  std::vector<std::string> notes = layout_.notes;
  if (dropped_row_count_ > 0) {
    notes.push_back(
        fmt::format("{} of the lines are incomplete or are not data rows, the first at line {}",
                    dropped_row_count_, first_dropped_line_));
  }
  for (const auto& [defect, warning] : warnings_) {
    notes.push_back(fmt::format(
        "line {} was kept, but {}{}; if so, exclude it with `fpd history exclude` and {}",
        warning.first_line, defect,
        warning.row_count > 1 ? fmt::format(", as may {} more", warning.row_count - 1) : "",
        resampled ? "its time as --from and --to"
                  : fmt::format("--from-step {0} --to-step {0}", warning.first_step)));
  }
  if (interior_empty_row_count_ > 0 && !layout_.time && !layout_.step) {
    notes.push_back(fmt::format(
        "{} rows of empty cells were skipped as spacing; if they are lost samples, write NaN there",
        interior_empty_row_count_));
  }
  return notes;
}

}  // namespace fpd::csv
