#include "client/csv/writer.h"

#include <absl/strings/str_join.h>
#include <fmt/compile.h>

#include <array>
#include <cmath>
#include <vector>

#include "client/csv/headers.h"
#include "proto/text/names.h"

namespace fpd::csv {
namespace {

template <typename Number>
void AppendNumber(Number value, std::string& csv) {
  std::array<char, 32> digits;
  csv.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}

// Appends the row's `width` cells, each after a comma. They are empty if `column` is absent.
template <typename Number>
void AppendCells(const google::protobuf::RepeatedField<Number>& column, int width, int row,
                 std::string& csv) {
  for (int i = row * width; i < (row + 1) * width; ++i) {
    csv.push_back(',');
    if (i < column.size() && !std::isnan(column[i])) AppendNumber(column[i], csv);
  }
}

// Returns the short names, indexed by enum number. The name of the unspecified value is empty.
std::vector<std::string> ListEnumNames(const google::protobuf::EnumDescriptor& type) {
  std::vector<std::string> names(type.value_count());
  for (size_t i = 1; i < names.size(); ++i) {
    names[i] = text::GetShortName(*type.value(static_cast<int>(i)));
  }
  return names;
}

void AppendEnumCell(const google::protobuf::RepeatedField<int>& column,
                    const std::vector<std::string>& names, int row, std::string& csv) {
  csv.push_back(',');
  if (row < column.size() && static_cast<size_t>(column[row]) < names.size()) {
    csv += names[column[row]];
  }
}

}  // namespace

std::string FormatCsvHeader(const v1::Environment& environment) {
  const std::vector<std::string> signals = GetSignalNames(environment);
  std::vector<std::string> cells;
  const auto add_label_header = [&](const std::string& label) {
    cells.push_back(FormatTextCell(MakeLabelHeader(label, signals)));
  };
  for (const char* label : {"episode", "step", "time"}) add_label_header(label);
  for (const std::string& signal : signals) cells.push_back(FormatTextCell(signal));
  for (const std::string& state : environment.states()) add_label_header("setpoint_" + state);
  for (const std::string& action : environment.actions()) add_label_header("advised_" + action);
  for (const char* label : {"mode", "status", "excluded", "source", "ideal", "ideal_version"}) {
    add_label_header(label);
  }
  return absl::StrJoin(cells, ",") + "\n";
}

void AppendCsvRows(const v1::Environment& environment, const v1::ExportResponse& part,
                   std::string& csv) {
  static const std::vector<std::string> kModes = ListEnumNames(*v1::Mode_descriptor());
  static const std::vector<std::string> kStatuses = ListEnumNames(*v1::Status_descriptor());
  const v1::Rows& rows = part.rows();
  const std::string source_cells =
      "," + FormatTextCell(part.source()) + "," + FormatTextCell(rows.ideal());
  for (int row = 0; row < rows.episodes_size(); ++row) {
    AppendNumber(rows.episodes(row), csv);
    AppendCells(rows.steps(), 1, row, csv);
    AppendCells(rows.times(), 1, row, csv);
    AppendCells(rows.states(), environment.states_size(), row, csv);
    AppendCells(rows.disturbances(), environment.disturbances_size(), row, csv);
    AppendCells(rows.actions(), environment.actions_size(), row, csv);
    AppendCells(rows.setpoints(), environment.states_size(), row, csv);
    AppendCells(rows.advised(), environment.actions_size(), row, csv);
    AppendEnumCell(rows.modes(), kModes, row, csv);
    AppendEnumCell(rows.statuses(), kStatuses, row, csv);
    csv += row < rows.excluded_size() && rows.excluded(row) ? ",1" : ",0";
    csv += source_cells;
    AppendCells(rows.ideal_versions(), 1, row, csv);
    csv.push_back('\n');
  }
}

}  // namespace fpd::csv
