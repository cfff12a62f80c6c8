#include "server/service/history/maintenance.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "proto/support/status.h"
#include "server/service/history/selection.h"
#include "server/service/spec/bounds.h"

namespace fpd::service {
namespace {

constexpr int kMaxListedExclusions = 500;  // Per source.

// Deletes the source's steps that were stored before `cutoff_time`, and returns their count.
absl::StatusOr<int64_t> PruneSource(storage::Store& store, const ValidatedEnvironment& environment,
                                    const storage::Source& source, double cutoff_time) {
  const storage::History history(store, environment.id);
  if (!source.is_session) {
    if (source.created >= cutoff_time) return 0;
    FPD_RETURN_IF_ERROR(store.DeleteSource(environment.id, source.name));
    return source.step_count;
  }
  // An open session needs the steps from the one before its checkpoint, to resume.
  FPD_ASSIGN_OR_RETURN(const std::optional<int64_t> checkpoint_step,
                       history.FindCheckpointStep(source.id));
  const int64_t first_required_step = checkpoint_step ? *checkpoint_step - 1 : source.next_step;
  const size_t page_size = GetRowsPerPage(environment.signals);
  int64_t first_retained_step = source.first_step;
  int64_t step_count = 0;
  int64_t episode_count = 0;
  for (bool has_more = true; has_more;) {
    FPD_ASSIGN_OR_RETURN(const storage::Block rows,
                         history.ReadRows(source, first_retained_step, page_size + 1));
    size_t row = 0;
    for (; row < std::min(page_size, rows.size()); ++row) {
      if (rows.steps[row] >= first_required_step ||
          static_cast<double>(rows.write_times_ms[row]) >= 1000 * cutoff_time) {
        break;
      }
      if (row + 1 == rows.size() || rows.episodes[row + 1] != rows.episodes[row]) ++episode_count;
      first_retained_step = rows.steps[row] + 1;
      ++step_count;
    }
    has_more = row == page_size;
  }
  if (step_count > 0) {
    FPD_RETURN_IF_ERROR(history.PruneSteps(source, first_retained_step, step_count, episode_count));
  }
  return step_count;
}

}  // namespace

absl::StatusOr<v1::ListSourcesResponse> ListSources(storage::Store& store,
                                                    const ValidatedEnvironment& environment,
                                                    const v1::ListSourcesRequest& request) {
  const storage::History history(store, environment.id);
  FPD_ASSIGN_OR_RETURN(const std::vector<storage::Source> sources,
                       history.ListSources(request.page_token(), kPageSize));
  v1::ListSourcesResponse response;
  for (const storage::Source& source : sources) {
    v1::Source& message = *response.add_sources();
    message.set_name(source.name);
    message.set_kind(source.is_session ? v1::SOURCE_KIND_SESSION : v1::SOURCE_KIND_IMPORT);
    message.set_steps(source.step_count);
    message.set_episodes(source.episode_count);
    message.set_created(source.created);
    FPD_ASSIGN_OR_RETURN(const std::vector<storage::StepRange> exclusions,
                         history.ListExclusions(source.id, {source.first_step, source.next_step},
                                                kMaxListedExclusions));
    for (const auto& [first, last] : exclusions) {
      v1::StepRange& range = *message.add_excluded();
      range.set_first(std::max(first, source.first_step));
      range.set_last(last);
    }
  }
  if (sources.size() == kPageSize) response.set_next_page_token(sources.back().name);
  return response;
}

absl::StatusOr<v1::ExcludeResponse> ExcludeSteps(storage::Store& store,
                                                 const ValidatedEnvironment& environment,
                                                 const v1::ExcludeRequest& request) {
  const v1::Selection& selection = request.selection();
  if (selection.sources().empty()) {
    return MakeInvalidArgumentError("selection.sources: is empty; name a session or an import");
  }
  const storage::History history(store, environment.id);
  std::vector<storage::SourceRange> ranges;
  v1::ExcludeResponse response;
  FPD_RETURN_IF_ERROR(ForEachSource(history, selection, [&](const storage::Source& source) {
    return ForEachRowRange(
        history, environment, source, selection, [&](const Page& page, size_t begin, size_t end) {
          ranges.push_back({source.id, {page.rows.steps[begin], page.rows.steps[end - 1]}});
          response.set_steps(response.steps() + static_cast<int64_t>(end - begin));
          return absl::OkStatus();
        });
  }));
  FPD_RETURN_IF_ERROR(history.SetExcluded(ranges, !request.include()));
  return response;
}

absl::StatusOr<v1::PruneResponse> PruneHistory(storage::Store& store,
                                               const ValidatedEnvironment& environment,
                                               const v1::PruneRequest& request) {
  if (!(request.before() > 0)) {
    return MakeInvalidArgumentError("before: must be a time, in seconds since 1970, not {}",
                                    request.before());
  }
  v1::PruneResponse response;
  const auto prune_source = [&](const storage::Source& source) -> absl::Status {
    FPD_ASSIGN_OR_RETURN(const int64_t step_count,
                         PruneSource(store, environment, source, request.before()));
    response.set_steps(response.steps() + step_count);
    return absl::OkStatus();
  };
  FPD_RETURN_IF_ERROR(ForEachSource(storage::History(store, environment.id), {}, prune_source));
  return response;
}

}  // namespace fpd::service
