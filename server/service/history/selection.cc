#include "server/service/history/selection.h"

#include <algorithm>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include "proto/support/status.h"
#include "server/service/spec/bounds.h"

namespace fpd::service {
namespace {

double GetFromTime(const v1::Selection& selection) {
  return selection.has_from_time() ? selection.from_time() : std::numeric_limits<double>::lowest();
}

double GetToTime(const v1::Selection& selection) {
  return selection.has_to_time() ? selection.to_time() : std::numeric_limits<double>::max();
}

absl::Status CheckSelection(const v1::Selection& selection) {
  if (selection.sources_size() > kMaxSources) {
    return MakeInvalidArgumentError("selection.sources: has {} names, beyond the limit of {}",
                                    selection.sources_size(), kMaxSources);
  }
  if (selection.has_to_step() && selection.from_step() > selection.to_step()) {
    return MakeInvalidArgumentError("selection: from_step {} is after to_step {}",
                                    selection.from_step(), selection.to_step());
  }
  if (!(GetFromTime(selection) <= GetToTime(selection))) {
    return MakeInvalidArgumentError(
        "selection: from_time must be a number that is not after to_time, but they are {} and {}",
        GetFromTime(selection), GetToTime(selection));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<storage::Source>> ListAllSources(const storage::History& history) {
  std::vector<storage::Source> sources;
  while (true) {
    FPD_ASSIGN_OR_RETURN(
        const std::vector<storage::Source> page,
        history.ListSources(sources.empty() ? "" : sources.back().name, kPageSize));
    if (page.empty()) return sources;
    sources.insert(sources.end(), page.begin(), page.end());
  }
}

}  // namespace

absl::Status ForEachSource(const storage::History& history, const v1::Selection& selection,
                           const std::function<absl::Status(const storage::Source&)>& visit) {
  FPD_RETURN_IF_ERROR(CheckSelection(selection));
  const std::vector<std::string> names(selection.sources().begin(), selection.sources().end());
  FPD_ASSIGN_OR_RETURN(std::vector<storage::Source> sources,
                       names.empty() ? ListAllSources(history) : FindSources(history, names));
  // The id only breaks ties, because restoring a backup does not preserve the order of ids.
  std::ranges::sort(sources, {},
                    [](const auto& source) { return std::tie(source.created, source.id); });
  for (const storage::Source& source : sources) FPD_RETURN_IF_ERROR(visit(source));
  return absl::OkStatus();
}

absl::Status ForEachRowRange(
    const storage::History& history, const ValidatedEnvironment& environment,
    const storage::Source& source, const v1::Selection& selection,
    const std::function<absl::Status(const Page&, size_t, size_t)>& visit) {
  const bool has_time_filter = selection.has_from_time() || selection.has_to_time();
  const double from_time = GetFromTime(selection);
  const double to_time = GetToTime(selection);
  storage::StepRange steps{source.first_step, source.next_step - 1};
  if (has_time_filter) {
    FPD_ASSIGN_OR_RETURN(steps, history.FindStepRange(source, from_time, to_time));
  }
  steps.first = std::max(steps.first, selection.from_step());
  if (selection.has_to_step()) steps.last = std::min(steps.last, selection.to_step());

  while (steps.first <= steps.last) {
    const size_t max_row_count =
        std::min<size_t>(GetRowsPerPage(environment.signals), steps.last - steps.first + 1);
    FPD_ASSIGN_OR_RETURN(const Page page, ReadPage(history, environment.signals, source,
                                                   steps.first, max_row_count + 1));
    const size_t row_count = std::min(max_row_count, page.rows.FindRow(steps.last + 1));
    if (row_count == 0) break;
    const auto is_selected = [&](size_t row) {
      const double time = page.rows.times[row];
      return !has_time_filter || (time >= from_time && time <= to_time);
    };
    for (size_t begin = 0, end = 0; begin < row_count; begin = ++end) {
      while (end < row_count && is_selected(end)) ++end;
      if (begin < end) FPD_RETURN_IF_ERROR(visit(page, begin, end));
    }
    steps.first = page.rows.steps[row_count - 1] + 1;
  }
  return absl::OkStatus();
}

}  // namespace fpd::service
