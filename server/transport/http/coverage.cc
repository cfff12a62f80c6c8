#include "server/transport/http/coverage.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "proto/text/write.h"
#include "server/service/history/page.h"

namespace fpd::http {
namespace {

constexpr int64_t kMaxSampledSources = 200;  // The most recently appended ones.
constexpr int64_t kTargetPointCount = 3000;
// Points are drawn from contiguous segments, because each read decodes a whole chunk.
constexpr int64_t kTargetSegmentCount = 200;
constexpr int64_t kRowsPerSegment = 512;

struct PointSet {
  std::string FormatJson() const {
    return fmt::format(R"({{"x":{},"y":{}}})", text::FormatJsonNumbers(x),
                       text::FormatJsonNumbers(y));
  }

  std::vector<double> x, y;
};

double GetSignalValue(const service::Page& page, size_t row, size_t signal) {
  const storage::Block& block = page.rows;
  if (signal < block.states.width) return block.states[row][signal];
  signal -= block.states.width;
  if (signal >= block.actions.width) return block.disturbances[row][signal - block.actions.width];
  const std::span<const double> action = page.GetActionAfter(row);
  return action.empty() ? NAN : action[signal];
}

struct CoverageSampler {
  // Samples up to `point_count` rows from steps [first_step, first_step + span).
  absl::Status SampleSegment(const storage::Source& source, int64_t first_step, int64_t span,
                             int64_t point_count) {
    FPD_ASSIGN_OR_RETURN(const service::Page page,
                         service::ReadPage(history, signals, source, first_step,
                                           std::min(span, kRowsPerSegment) + 1));
    const size_t row_count = page.rows.FindRow(first_step + span);
    PointSet& point_set = source.is_session ? sessions : imports;
    const size_t count = std::min<size_t>(row_count, point_count);
    for (size_t i = 0; i < count; ++i) {
      const size_t row = i * row_count / count;
      const double x_value = GetSignalValue(page, row, x);
      const double y_value = GetSignalValue(page, row, y);
      if (page.excluded[row] != 0 || std::isnan(x_value + y_value)) continue;
      point_set.x.push_back(x_value);
      point_set.y.push_back(y_value);
    }
    return absl::OkStatus();
  }

  // `step_fraction` is the source's fraction of all sampled sources' steps.
  absl::Status SampleSource(const storage::Source& source, double step_fraction) {
    const int64_t span = source.next_step - source.first_step;
    const auto segment_count =
        std::min(static_cast<int64_t>(std::ceil(step_fraction * kTargetSegmentCount)),
                 source.step_count / kRowsPerSegment + 1);
    const auto point_count =
        static_cast<int64_t>(std::ceil(step_fraction * kTargetPointCount / segment_count));
    for (int64_t i = 0; i < segment_count; ++i) {
      const int64_t first_step = source.first_step + span / segment_count * i;
      const int64_t length =
          i + 1 < segment_count ? span / segment_count : source.next_step - first_step;
      FPD_RETURN_IF_ERROR(SampleSegment(source, first_step, length, point_count));
    }
    return absl::OkStatus();
  }

  const storage::History& history;
  control::SignalDimensions signals;
  size_t x = 0;
  size_t y = 0;
  PointSet sessions, imports;
};

}  // namespace

absl::StatusOr<std::string> GetCoverage(const CallContext& call) {
  FPD_ASSIGN_OR_RETURN(const AuthorizedTarget target, call.AuthorizeTarget());
  FPD_ASSIGN_OR_RETURN(const int64_t x, call.request.GetNonNegativeInteger("x", 0));
  FPD_ASSIGN_OR_RETURN(const int64_t y, call.request.GetNonNegativeInteger("y", 1));
  const auto [outputs, actions, disturbances] = target.environment->signals;
  const int64_t signal_count = outputs + actions + disturbances;
  if (std::max(x, y) >= signal_count) {
    return MakeInvalidArgumentError(
        "x and y: must be below {} (the signal count), got x = {}, y = {}", signal_count, x, y);
  }

  const storage::History history(call.service_context.store, target.environment->id);
  FPD_ASSIGN_OR_RETURN(const auto ids, history.ListAppendedSources(-1, kMaxSampledSources));
  std::vector<storage::Source> sources;
  double total_step_count = 0;
  for (const storage::SourceId id : ids) {
    FPD_ASSIGN_OR_RETURN(std::optional<storage::Source> source, history.FindSource(id));
    if (!source || source->step_count == 0) continue;
    total_step_count += source->step_count;
    sources.push_back(*std::move(source));
  }
  CoverageSampler sampler{history, target.environment->signals, static_cast<size_t>(x),
                          static_cast<size_t>(y)};
  for (const storage::Source& source : sources) {
    FPD_RETURN_IF_ERROR(sampler.SampleSource(source, source.step_count / total_step_count));
  }
  return fmt::format(R"({{"sources":{},"sessions":{},"imports":{}}})", sources.size(),
                     sampler.sessions.FormatJson(), sampler.imports.FormatJson());
}

}  // namespace fpd::http
