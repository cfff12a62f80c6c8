#include "server/service/history/episode_feed.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <span>
#include <utility>

#include "proto/support/status.h"
#include "server/service/history/page.h"

namespace fpd::service {
namespace {

using SegmentVisitor = std::function<void(EpisodeFeed::Segment)>;

bool AreAllFinite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

bool IsLearnableRow(const Page& page, size_t row) {
  return page.excluded[row] == 0 && AreAllFinite(page.rows.states[row]) &&
         AreAllFinite(page.rows.disturbances[row]);
}

// Returns the end of the sequence of valid transitions that starts at the learnable row `begin`.
size_t FindEpisodeEnd(const Page& page, size_t begin) {
  size_t end = begin + 1;
  while (end < page.size() && page.rows.IsConsecutive(end) && IsLearnableRow(page, end) &&
         AreAllFinite(page.GetActionAfter(end - 1))) {
    ++end;
  }
  return end;
}

control::Episode CopyEpisode(const Page& page, size_t begin, size_t end) {
  const auto view_rows = [](std::span<const double> first_row, size_t row_count) {
    return Eigen::Map<const control::RowMatrix>(
        first_row.data(), static_cast<control::Index>(row_count), std::ssize(first_row));
  };
  return {.outputs = view_rows(page.rows.states[begin], end - begin),
          .disturbances = view_rows(page.rows.disturbances[begin], end - begin),
          .actions = view_rows(page.GetActionAfter(begin), end - begin - 1)};
}

// Visits the episodes of `page` that include a row from `first_new_row` on. The earlier rows were
// visited before.
void VisitSegments(const Page& page, size_t first_new_row, size_t overlap_count,
                   storage::SourceId source_id, const SegmentVisitor& visit) {
  for (size_t begin = 0, end = 0; begin < page.size(); begin = end) {
    end = IsLearnableRow(page, begin) ? FindEpisodeEnd(page, begin) : begin + 1;
    if (end <= first_new_row || end - begin < 2) continue;
    const bool is_continuation = begin + 2 <= first_new_row;
    if (is_continuation) begin = first_new_row - std::min(overlap_count, first_new_row - begin);
    visit({.episode = CopyEpisode(page, begin, end),
           .source_id = source_id,
           .is_continuation = is_continuation});
  }
}

// Visits the source's steps from `next_step` on, and advances `next_step` past them.
absl::Status VisitNewSteps(const storage::History& history,
                           const control::SignalDimensions& signals, const storage::Source& source,
                           int overlap_count, int64_t& next_step, const SegmentVisitor& visit) {
  // Two earlier rows show whether the episode already had a transition, and so was visited.
  const int lookback_count = std::max(overlap_count, 2);
  while (next_step < source.next_step) {
    FPD_ASSIGN_OR_RETURN(const Page page,
                         ReadPage(history, signals, source, next_step - lookback_count,
                                  lookback_count + GetRowsPerPage(signals)));
    const size_t first_new_row = page.rows.FindRow(next_step);
    if (first_new_row == page.size()) break;
    VisitSegments(page, first_new_row, overlap_count, source.id, visit);
    next_step = page.rows.steps.back() + 1;
  }
  return absl::OkStatus();
}

// Returns the named sources, or else the latest `max_count` that gained steps after `position`.
// The oldest is first.
absl::StatusOr<std::vector<storage::SourceId>> SelectSourceIds(
    const storage::History& history, const std::vector<std::string>& names, int64_t position,
    int64_t max_count) {
  if (names.empty()) return history.ListAppendedSources(std::max<int64_t>(position, 0), max_count);
  // An unknown name is not an error: a new session reads its own history before it is stored, and
  // a running session continues if one of its sources is deleted.
  std::vector<storage::SourceId> ids;
  for (const std::string& name : names) {
    FPD_ASSIGN_OR_RETURN(const std::optional<storage::Source> source, history.FindSource(name));
    if (source) ids.push_back(source->id);
  }
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return ids;
}

}  // namespace

EpisodeFeed::EpisodeFeed(storage::Store& store, const ValidatedEnvironment& environment,
                         std::vector<std::string> source_names, int overlap_count)
    : history_(store, environment.id),
      signals_(environment.signals),
      source_names_(std::move(source_names)),
      overlap_count_(std::max(overlap_count, 1)) {}

absl::StatusOr<bool> EpisodeFeed::ReadNewSegments(const SegmentVisitor& visit) {
  const storage::History::Version version = history_.version();
  if (!rewrite_count_) rewrite_count_ = version.rewrite_count;
  if (version.rewrite_count != *rewrite_count_) return false;
  if (version.position == position_) return true;
  FPD_ASSIGN_OR_RETURN(
      const std::vector<storage::SourceId> ids,
      SelectSourceIds(history_, source_names_, position_, std::numeric_limits<int64_t>::max()));
  for (const storage::SourceId id : ids) {
    FPD_ASSIGN_OR_RETURN(const std::optional<storage::Source> source, history_.FindSource(id));
    if (!source) continue;
    FPD_RETURN_IF_ERROR(VisitNewSteps(history_, signals_, *source, overlap_count_,
                                      next_step_by_source_[id], visit));
  }
  position_ = version.position;
  return true;
}

absl::Status CheckSourcesExist(storage::Store& store, const ValidatedEnvironment& environment,
                               const std::vector<std::string>& source_names) {
  return FindSources(storage::History(store, environment.id), source_names).status();
}

absl::StatusOr<std::vector<control::Episode>> ReadRecentEpisodes(
    storage::Store& store, const ValidatedEnvironment& environment,
    const std::vector<std::string>& source_names, int64_t max_step_count) {
  constexpr int64_t kMaxPageCount = 128;
  int64_t remaining_steps =
      std::min<int64_t>(max_step_count, kMaxPageCount * GetRowsPerPage(environment.signals));
  const storage::History history(store, environment.id);
  FPD_ASSIGN_OR_RETURN(const std::vector<storage::SourceId> ids,
                       SelectSourceIds(history, source_names, 0, remaining_steps));
  std::vector<control::Episode> episodes;  // Newest first, until the end.
  for (const storage::SourceId id : ids | std::views::reverse) {
    if (remaining_steps <= 0) break;
    FPD_ASSIGN_OR_RETURN(const std::optional<storage::Source> source, history.FindSource(id));
    if (!source) continue;
    FPD_ASSIGN_OR_RETURN(const int64_t first_step,
                         history.FindSuffixStart(*source, remaining_steps));
    FPD_ASSIGN_OR_RETURN(const Page page,
                         ReadPage(history, environment.signals, *source, first_step,
                                  std::min(remaining_steps, source->step_count)));
    const auto newer_episode_count = std::ssize(episodes);
    VisitSegments(page, 0, 0, id, [&](EpisodeFeed::Segment segment) {
      episodes.push_back(std::move(segment.episode));
    });
    std::reverse(episodes.begin() + newer_episode_count, episodes.end());
    remaining_steps -= std::ssize(page);
  }
  std::ranges::reverse(episodes);
  return episodes;
}

}  // namespace fpd::service
