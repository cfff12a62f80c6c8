#include "storage/history.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "proto/support/status.h"
#include "storage/engine/chunks.h"
#include "storage/engine/engine.h"
#include "storage/engine/exclusions.h"
#include "storage/engine/sources.h"

namespace fpd::storage {

History::Version History::version() const {
  const ChangeTracker::Changes changes = engine_.changes.GetChanges(environment_);
  return {std::max(changes.import_position, engine_.journal.GetAppendPosition(environment_)),
          changes.rewrite_count};
}

absl::StatusOr<std::optional<Source>> History::FindSource(const std::string& name) const {
  return engine_.readers->RunRead([&](Database& database) {
    return FindSourceId(database, environment_, name).and_then([&](SourceId id) {
      return ReadSource(database, engine_.journal, id);
    });
  });
}

absl::StatusOr<std::optional<Source>> History::FindSource(SourceId id) const {
  return engine_.readers->RunRead(
      [&](Database& database) { return ReadSource(database, engine_.journal, id); });
}

absl::StatusOr<std::vector<Source>> History::ListSources(const std::string& after_name,
                                                         int limit) const {
  return engine_.readers->RunRead([&](Database& database) {
    std::vector<SourceId> ids;
    for (Cursor row = database.Query(
             "SELECT id FROM sources WHERE environment = ? AND name > ? ORDER BY name LIMIT ?",
             environment_, after_name, limit);
         row.Next();) {
      ids.push_back(row.GetInteger(0));
    }
    std::vector<Source> sources;
    for (const SourceId id : ids) {
      if (auto source = ReadSource(database, engine_.journal, id)) sources.push_back(*source);
    }
    return sources;
  });
}

absl::StatusOr<std::vector<SourceId>> History::ListAppendedSources(int64_t position,
                                                                   int64_t limit) const {
  const auto tail_totals = engine_.journal.ListTotals(environment_);
  const auto has_appended_tail = [&](SourceId id) {
    return tail_totals.contains(id) && tail_totals.at(id).append_position > position;
  };
  return engine_.readers->RunRead([&](Database& database) {
    std::vector<std::pair<int64_t, SourceId>> appends;  // The position and the source of each.
    for (const auto& [id, totals] : tail_totals) {
      if (totals.append_position > position) appends.emplace_back(totals.append_position, id);
    }
    for (Cursor row =
             database.Query("SELECT changed, id FROM sources WHERE environment = ? AND changed > ? "
                            "ORDER BY changed DESC LIMIT ?",
                            environment_, position, limit);
         row.Next();) {
      const SourceId id = row.GetInteger(1);
      if (!has_appended_tail(id)) appends.emplace_back(row.GetInteger(0), id);
    }
    std::ranges::sort(appends);
    return std::span(appends).last(std::min(std::ssize(appends), limit)) | std::views::values |
           std::ranges::to<std::vector>();
  });
}

absl::StatusOr<Block> History::ReadRows(const Source& source, int64_t first_step,
                                        size_t limit) const {
  return engine_.readers->RunRead([&](Database& database) {
    return ReadSourceRows(database, engine_.journal, source.id, first_step, limit, Previews::kOmit);
  });
}

absl::StatusOr<int64_t> History::FindSuffixStart(const Source& source, int64_t row_count) const {
  if (row_count >= source.step_count) return source.first_step;
  const Block tail = ReadTail(engine_.journal, source.id, source.first_step);
  return engine_.readers->RunRead([&](Database& database) {
    int64_t start_step = source.next_step;
    int64_t remaining_count = row_count;
    const auto scan_backward = [&](const Block& block) {
      for (size_t row = block.FindRow(start_step); row > 0 && remaining_count > 0;
           --remaining_count) {
        start_step = block.steps[--row];
      }
    };
    scan_backward(tail);
    for (Cursor row = database.Query(
             "SELECT data FROM chunks WHERE source = ? ORDER BY last_step DESC", source.id);
         remaining_count > 0 && row.Next();) {
      scan_backward(DecodeStoredChunk(database, row.GetBytes(0)));
    }
    return start_step;
  });
}

absl::StatusOr<StepRange> History::FindStepRange(const Source& source, double from_time,
                                                 double to_time) const {
  const Block tail = ReadTail(engine_.journal, source.id, source.first_step);
  return engine_.readers->RunRead([&](Database& database) {
    StepRange range{.first = source.next_step, .last = -1};
    const auto extend_range = [&](int64_t first, int64_t last) {
      range = {std::min(range.first, first), std::max(range.last, last)};
    };
    for (const auto [step, time] : std::views::zip(tail.steps, tail.times)) {
      if (time >= from_time && time <= to_time) extend_range(step, step);
    }
    for (Cursor row = database.Query("SELECT first_step, last_step FROM chunks "
                                     "WHERE source = ? AND max_time >= ? AND min_time <= ?",
                                     source.id, from_time, to_time);
         row.Next();) {
      extend_range(row.GetInteger(0), row.GetInteger(1));
    }
    return range;
  });
}

absl::StatusOr<std::vector<StepRange>> History::ListExclusions(SourceId source, StepRange range,
                                                               int64_t limit) const {
  return engine_.readers->RunRead(
      [&](Database& database) { return ReadExclusions(database, source, range, limit); });
}

absl::Status History::SetExcluded(const std::vector<SourceRange>& ranges, bool excluded) const {
  if (ranges.empty()) return absl::OkStatus();
  FPD_RETURN_IF_ERROR(engine_.writer->RunJob([&](Database& database) {
    for (const auto& [source, steps] : ranges) {
      if (!database.QueryInteger("SELECT 1 FROM sources WHERE id = ?", source)) continue;
      WriteExclusion(database, source, steps, excluded);
    }
    return absl::OkStatus();
  }));
  engine_.changes.RecordRewrite(environment_);
  return absl::OkStatus();
}

absl::Status History::PruneSteps(const Source& source, int64_t first_step, int64_t step_count,
                                 int64_t episode_count) const {
  FPD_RETURN_IF_ERROR(engine_.writer->RunJob([&](Database& database) {
    database.Execute("DELETE FROM exclusions WHERE source = ? AND last_step < ?", source.id,
                     first_step);
    const int64_t updated_count = database.Execute(
        "UPDATE sources SET first_step = ?, pruned_steps = pruned_steps + ?, "
        "pruned_episodes = pruned_episodes + ? WHERE id = ? AND first_step = ?",
        first_step, step_count, episode_count, source.id, source.first_step);
    if (updated_count == 1) return absl::OkStatus();
    return MakeAbortedError("source '{}' was pruned or deleted concurrently", source.name);
  }));
  engine_.changes.RecordRewrite(environment_);
  engine_.garbage_collector.Enqueue(GarbageCollector::Kind::kPrunedSteps, source.id);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<int64_t>> History::FindCheckpointStep(SourceId session) const {
  return engine_.readers->RunRead([&](Database& database) -> std::optional<int64_t> {
    Cursor row = database.Query(
        "SELECT message FROM sessions WHERE source = ? AND open_ideal NOT NULL", session);
    if (!row.Next()) return std::nullopt;
    return ParseColumn<v1::Session>(database, row.GetBytes(0)).next_step();
  });
}

}  // namespace fpd::storage
