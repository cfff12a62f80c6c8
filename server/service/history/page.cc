#include "server/service/history/page.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "proto/support/status.h"

namespace fpd::service {

std::span<const double> Page::GetActionAfter(size_t row) const {
  if (!rows.is_session()) return rows.actions[row];
  if (row + 1 < size() && rows.IsConsecutive(row + 1)) return rows.actions[row + 1];
  return {};
}

size_t GetRowsPerPage(const control::SignalDimensions& signals) {
  constexpr size_t kValuesPerPage = 1 << 17;
  constexpr control::Index kScalarColumnCount = 8;
  // A session's row has a setpoint for each output, and an applied and an advised action.
  return kValuesPerPage / (2 * (signals.output_count + signals.action_count) +
                           signals.disturbance_count + kScalarColumnCount);
}

absl::StatusOr<Page> ReadPage(const storage::History& history,
                              const control::SignalDimensions& signals,
                              const storage::Source& source, int64_t first_step,
                              size_t max_row_count) {
  Page page;
  FPD_ASSIGN_OR_RETURN(page.rows, history.ReadRows(source, first_step, max_row_count));
  const storage::Block& rows = page.rows;
  if (rows.size() == 0) return page;
  if (std::cmp_not_equal(rows.states.width, signals.output_count) ||
      std::cmp_not_equal(rows.actions.width, signals.action_count) ||
      std::cmp_not_equal(rows.disturbances.width, signals.disturbance_count)) {
    return MakeAbortedError("the steps of '{}' do not have the environment's signals", source.name);
  }
  page.excluded.resize(rows.size());
  std::ranges::transform(rows.flags, page.excluded.begin(), [](int64_t flags) {
    return (flags & (storage::kDoNotLearn | storage::kFaulty)) != 0;
  });
  const storage::StepRange page_steps{rows.steps.front(), rows.steps.back()};
  FPD_ASSIGN_OR_RETURN(
      const std::vector<storage::StepRange> exclusions,
      history.ListExclusions(source.id, page_steps, page_steps.last - page_steps.first + 1));
  for (const storage::StepRange& range : exclusions) {
    for (size_t row = rows.FindRow(range.first); row < rows.size() && rows.steps[row] <= range.last;
         ++row) {
      page.excluded[row] = 1;
    }
  }
  return page;
}

absl::StatusOr<std::vector<storage::Source>> FindSources(const storage::History& history,
                                                         const std::vector<std::string>& names) {
  std::vector<storage::Source> sources;
  for (const std::string& name : names) {
    FPD_ASSIGN_OR_RETURN(std::optional<storage::Source> source, history.FindSource(name));
    if (!source) return MakeNotFoundError("there is no session or import '{}'", name);
    sources.push_back(*std::move(source));
  }
  std::ranges::sort(sources, {}, &storage::Source::id);
  sources.erase(std::ranges::unique(sources, {}, &storage::Source::id).begin(), sources.end());
  return sources;
}

}  // namespace fpd::service
