#include "client/csv/layout.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <span>
#include <utility>

#include "client/csv/header_row.h"
#include "client/csv/headers.h"
#include "client/csv/numbers.h"
#include "client/csv/quality.h"
#include "client/csv/time_column.h"
#include "proto/support/status.h"
#include "proto/text/names.h"

namespace fpd::csv {
namespace {

using OptionalColumn = std::optional<size_t>;

class LayoutFinder {
 public:
  LayoutFinder(const Sample& sample, const v1::Environment& environment,
               const ColumnChoices& choices)
      : sample_(sample), choices_(choices), signals_(GetSignalNames(environment)) {}

  absl::StatusOr<Layout> InferLayout() && {
    FPD_RETURN_IF_ERROR(CheckChoices());
    header_ = FindHeaderRow(sample_, ListExpectedNames());
    if (header_ && header_->is_aligned) layout_.header = header_->names;
    FPD_RETURN_IF_ERROR(FindSignalColumns());
    FindFirstLine();
    if (GetDataRows().empty()) return MakeInvalidArgumentError("has no rows of numbers");
    FPD_RETURN_IF_ERROR(FindLabelColumns());
    layout_.is_first_column_numeric = std::ranges::contains(layout_.signals, 0) ||
                                      10 * CountCells(0, IsNumeric) > 9 * GetDataRows().size();
    return std::move(layout_);
  }

 private:
  std::string GetLabelHeader(const std::string& label) const {
    return MakeLabelHeader(label, signals_);
  }

  std::span<const Sample::Line> GetDataRows() const {
    return std::span(sample_.lines).subspan(layout_.first_data_line);
  }

  template <typename Predicate>
  size_t CountCells(size_t column, Predicate predicate) const {
    return std::ranges::count_if(GetDataRows(),
                                 [&](const Row& row) { return predicate(row[column]); });
  }

  absl::Status CheckChoices() const {
    std::vector<std::string> valid_names = signals_;
    for (const char* label : {"time", "episode", "step", "quality"})
      valid_names.push_back(GetLabelHeader(label));
    for (const auto& [name, column] : choices_) {
      if (!std::ranges::contains(valid_names, name)) {
        return MakeInvalidArgumentError("--column: there is no signal '{}'; {}", name,
                                        text::SuggestName(name, valid_names));
      }
    }
    return absl::OkStatus();
  }

  std::vector<std::string> ListExpectedNames() const {
    std::vector<std::string> names = {GetLabelHeader("time"), GetLabelHeader("episode")};
    for (const auto& [name, column] : choices_) {
      if (int number = 0; !absl::SimpleAtoi(column, &number)) names.push_back(column);
    }
    names.insert(names.end(), signals_.begin(), signals_.end());
    return names;
  }

  // Returns the column whose header best matches `name`. A tie is an error.
  absl::StatusOr<OptionalColumn> FindColumnByHeader(const std::string& name,
                                                    bool unused_only) const {
    const std::vector<std::string>& header = layout_.header;
    const bool has_exact_match = std::ranges::contains(header, name);
    std::vector<size_t> best_columns;
    HeaderMatch best_match = HeaderMatch::kIgnoringUnit;
    for (size_t column = 0; column < header.size(); ++column) {
      if (has_exact_match && header[column] != name) continue;
      const HeaderMatch match = MatchHeader(header[column], name);
      if (match < best_match || (unused_only && layout_.IsColumnUsed(column))) continue;
      if (std::exchange(best_match, match) < match) best_columns.clear();
      best_columns.push_back(column);
    }
    if (best_columns.size() > 1) {
      return MakeInvalidArgumentError(
          "both {} and {} could be '{}'; choose by number, with --column",
          layout_.DescribeColumn(best_columns[0]), layout_.DescribeColumn(best_columns[1]), name);
    }
    return best_columns.empty() ? OptionalColumn() : best_columns.front();
  }

  // Returns a cell such as "level:1.5", the format of Arduino's serial plotter, or an empty view.
  std::string_view FindKeyValueCell(const std::string& name) const {
    for (const std::string_view cell : sample_.lines[sample_.lines.size() / 2].cells) {
      const size_t delimiter_index = cell.find_first_of(":=");
      if (delimiter_index < cell.size() &&
          MatchHeader(cell.substr(0, delimiter_index), name) != HeaderMatch::kNone)
        return cell;
    }
    return {};
  }

  // Uses the --column choice for `name` if there is one, and otherwise `name` as the header.
  absl::StatusOr<size_t> FindRequiredColumn(const std::string& name) const {
    const std::string& requested = choices_.contains(name) ? choices_.at(name) : name;
    if (int64_t number = 0; choices_.contains(name) && absl::SimpleAtoi(requested, &number)) {
      const size_t column_count = std::max(sample_.width, layout_.header.size());
      if (number >= 1 && std::cmp_less_equal(number, column_count)) return number - 1;
      return MakeInvalidArgumentError("--column {}={}: the log has columns 1 to {}", name, number,
                                      column_count);
    }
    FPD_ASSIGN_OR_RETURN(const OptionalColumn column,
                         FindColumnByHeader(requested, /*unused_only=*/false));
    if (column) return *column;
    if (const std::string_view cell = FindKeyValueCell(requested); !cell.empty()) {
      return MakeInvalidArgumentError(
          "has names within its cells, as in '{:.60}'; move them to a header row", cell);
    }
    if (!header_) {
      return MakeInvalidArgumentError(
          "has no header, so say which column is '{}': --column {}=NUMBER", name, name);
    }
    if (!header_->is_aligned) {
      return MakeInvalidArgumentError(
          "line {} has {} names, but the rows have {} cells; check the separators and the decimal "
          "marks, or give --column {}=NUMBER",
          sample_.lines[header_->line_index].number, header_->names.size(), sample_.width, name);
    }
    return MakeInvalidArgumentError(
        "has no column '{}' among '{:.500}'; choose one with --column {}=HEADER_OR_NUMBER",
        requested, absl::StrJoin(layout_.header, "', '"), name);
  }

  absl::Status FindSignalColumns() {
    for (const std::string& signal : signals_) {
      FPD_ASSIGN_OR_RETURN(const size_t column, FindRequiredColumn(signal));
      const auto duplicate = std::ranges::find(layout_.signals, column);
      if (duplicate != layout_.signals.end()) {
        return MakeInvalidArgumentError("{} would be both '{}' and '{}'",
                                        layout_.DescribeColumn(column),
                                        signals_[duplicate - layout_.signals.begin()], signal);
      }
      layout_.signals.push_back(column);
    }
    return absl::OkStatus();
  }

  // Below a header, only unit rows are skipped. Without a header, so are titles that have numbers.
  void FindFirstLine() {
    const auto is_data_row = [&](const Sample::Line& line) {
      const auto is_numeric = [&](size_t column) { return IsNumeric(line[column]); };
      return layout_.header.empty() ? sample_.IsDataLine(line) && line.cells.size() == sample_.width
                                    : std::ranges::any_of(layout_.signals, is_numeric);
    };
    size_t line = header_ ? header_->line_index + 1 : 0;
    while (line < sample_.data_start && !is_data_row(sample_.lines[line])) ++line;
    layout_.first_data_line = line;
  }

  bool IsSpecified(const std::string& label) const {
    return choices_.contains(GetLabelHeader(label));
  }

  absl::StatusOr<OptionalColumn> FindLabelColumn(const std::string& label) const {
    if (!IsSpecified(label)) return FindColumnByHeader(GetLabelHeader(label), /*unused_only=*/true);
    if (choices_.at(GetLabelHeader(label)) == "none") return OptionalColumn();
    FPD_ASSIGN_OR_RETURN(const size_t column, FindRequiredColumn(GetLabelHeader(label)));
    return OptionalColumn(column);
  }

  absl::Status FindLabelColumns() {
    FPD_ASSIGN_OR_RETURN(layout_.episode, FindLabelColumn("episode"));
    FPD_ASSIGN_OR_RETURN(layout_.step, FindLabelColumn("step"));
    if (layout_.episode && layout_.step) {
      FPD_ASSIGN_OR_RETURN(layout_.excluded, FindLabelColumn("excluded"));
    }
    const bool is_export = layout_.excluded.has_value();
    if (layout_.step && !is_export && !IsSpecified("step") && !IsCounter(*layout_.step)) {
      layout_.step.reset();
    }
    if (is_export || IsSpecified("time")) {
      FPD_ASSIGN_OR_RETURN(layout_.time, FindLabelColumn("time"));
    } else {
      InferTimeColumn(GetDataRows(), layout_);
    }
    const size_t unit_rows_begin = header_ ? header_->line_index + 1 : 0;
    InferDateColumnAndUnit(
        std::span(sample_.lines).first(layout_.first_data_line).subspan(unit_rows_begin),
        GetDataRows().front(), layout_);
    if (!layout_.time && !layout_.step && !IsSpecified("step")) InferStepColumn();
    return FindQualityColumns();
  }

  // A column called "step" may instead hold the stage of a recipe, so its values are tested. A
  // decreasing counter indicates a log in reverse order, which the server then rejects.
  bool IsCounter(size_t column, bool may_decrease = true) const {
    double previous = 0;
    const auto is_next = [&](std::string_view cell) {
      double step = 0;
      if (!absl::SimpleAtod(std::string(cell), &step)) return false;
      const double increment = step - std::exchange(previous, step);
      return increment == 1 || (may_decrease && increment == -1);
    };
    const auto is_first = [&](std::string_view cell) {
      return cell == GetDataRows().front()[column];
    };
    return 2 * CountCells(column, is_next) >= GetDataRows().size() &&
           4 * (CountCells(column, is_first) - 1) < GetDataRows().size();
  }

  OptionalColumn FindCounterColumn() const {
    for (const char* name : {"sample", "index", "record", "k"}) {
      const OptionalColumn column =
          FindColumnByHeader(name, /*unused_only=*/true).value_or(OptionalColumn());
      if (column && IsCounter(*column)) return column;
    }
    // pandas and R save row labels under an empty header. The labels reveal dropped rows, but may
    // decrease in a data frame that was sorted into chronological order.
    const bool has_row_labels =
        !layout_.header.empty() && layout_.header[0].empty() && !layout_.IsColumnUsed(0);
    return has_row_labels && IsCounter(0, /*may_decrease=*/false) ? 0 : OptionalColumn();
  }

  void InferStepColumn() {
    layout_.step = FindCounterColumn();
    if (!layout_.step) return;
    layout_.notes.push_back(fmt::format("{} is taken as the step; --column step=none leaves it out",
                                        layout_.DescribeColumn(*layout_.step)));
  }

  absl::Status FindQualityColumns() {
    if (!IsSpecified("quality")) {
      InferQualityColumns(GetDataRows(), GetLabelHeader("quality"), layout_);
      return absl::OkStatus();
    }
    FPD_ASSIGN_OR_RETURN(const OptionalColumn column, FindLabelColumn("quality"));
    if (column) SetQualityColumn(GetDataRows(), *column, layout_);
    return absl::OkStatus();
  }

  const Sample& sample_;
  const ColumnChoices& choices_;
  const std::vector<std::string> signals_;
  std::optional<HeaderRow> header_;
  Layout layout_;
};

}  // namespace

std::vector<size_t> Layout::ListUsedColumns() const {
  std::vector<size_t> used = signals;
  if (requires_good_quality) used.insert(used.end(), quality.begin(), quality.end());
  for (const OptionalColumn& column : {episode, step, excluded, time, date}) {
    if (column) used.push_back(*column);
  }
  return used;
}

bool Layout::IsColumnUsed(size_t column) const {
  return std::ranges::contains(ListUsedColumns(), column);
}

std::string Layout::DescribeColumn(size_t column) const {
  if (column >= header.size() || header[column].empty()) {
    return fmt::format("column {}", column + 1);
  }
  return fmt::format("column {} ({:.60})", column + 1, header[column]);
}

absl::StatusOr<Layout> FindLayout(const Sample& sample, const v1::Environment& environment,
                                  const ColumnChoices& choices) {
  if (sample.lines.empty()) return MakeInvalidArgumentError("is empty");
  return LayoutFinder(sample, environment, choices).InferLayout();
}

}  // namespace fpd::csv
