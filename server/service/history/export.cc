#include "server/service/history/export.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <string>

#include "proto/support/status.h"
#include "server/service/history/selection.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

void AppendTableRows(const storage::Table& table, size_t begin, size_t end, RepeatedDouble* field) {
  field->Add(table.values.data() + begin * table.width, table.values.data() + end * table.width);
}

void AppendSessionColumns(const Page& page, size_t begin, size_t end, v1::Rows& message) {
  const storage::Block& rows = page.rows;
  message.set_ideal(rows.ideal_names[rows.ideal_indices[begin]]);
  AppendTableRows(rows.setpoints, begin, end, message.mutable_setpoints());
  AppendTableRows(rows.advised, begin, end, message.mutable_advised());
  for (size_t row = begin; row < end; ++row) {
    const std::span<const double> action = page.GetActionAfter(row);
    for (size_t i = 0; i < rows.actions.width; ++i) {
      message.add_actions(action.empty() ? std::numeric_limits<double>::quiet_NaN() : action[i]);
    }
    message.add_modes((rows.flags[row] & storage::kManual) != 0 ? v1::MODE_MANUAL : v1::MODE_AUTO);
    message.add_statuses(static_cast<v1::Status>(rows.flags[row] >> storage::kStatusShift));
    message.add_ideal_versions(rows.ideal_versions[row]);
  }
}

// Converts row ranges to messages, and numbers the episodes across them.
class ExportResponseBuilder {
 public:
  void StartSource(const std::string& name) {
    response_.set_source(name);
    next_step_ = -1;
  }

  // The rows must have the same ideal name. The result is valid until the next call.
  const v1::ExportResponse& BuildResponse(const Page& page, size_t begin, size_t end) {
    const storage::Block& rows = page.rows;
    v1::Rows& message = *response_.mutable_rows();
    message.Clear();
    AppendTableRows(rows.states, begin, end, message.mutable_states());
    AppendTableRows(rows.disturbances, begin, end, message.mutable_disturbances());
    if (rows.is_session()) {
      AppendSessionColumns(page, begin, end, message);
    } else {
      AppendTableRows(rows.actions, begin, end, message.mutable_actions());
    }
    const std::span times = std::span(rows.times).subspan(begin, end - begin);
    if (!std::ranges::all_of(times, [](double time) { return std::isnan(time); })) {
      message.mutable_times()->Add(times.begin(), times.end());
    }
    for (size_t row = begin; row < end; ++row) {
      if (rows.steps[row] != next_step_ || rows.episodes[row] != stored_episode_) {
        ++exported_episode_;
      }
      next_step_ = rows.steps[row] + 1;
      stored_episode_ = rows.episodes[row];
      message.add_episodes(exported_episode_);
      message.add_steps(rows.steps[row]);
      message.add_excluded(page.excluded[row] != 0);
    }
    return response_;
  }

 private:
  v1::ExportResponse response_;
  int64_t exported_episode_ = -1;
  int64_t stored_episode_ = 0;
  int64_t next_step_ = -1;
};

// Returns the first row in [begin, end) whose ideal name differs from that of `begin`, or `end`.
size_t FindIdealChange(const storage::Block& rows, size_t begin, size_t end) {
  if (!rows.is_session()) return end;
  size_t row = begin;
  while (row < end && rows.ideal_indices[row] == rows.ideal_indices[begin]) ++row;
  return row;
}

}  // namespace

absl::Status ExportRows(storage::Store& store, const ValidatedEnvironment& environment,
                        const v1::Selection& selection,
                        const std::function<absl::Status(const v1::ExportResponse&)>& send) {
  const storage::History history(store, environment.id);
  ExportResponseBuilder builder;
  const auto send_range = [&](const Page& page, size_t begin, size_t end) {
    while (begin < end) {
      const size_t message_end = FindIdealChange(page.rows, begin, end);
      FPD_RETURN_IF_ERROR(send(builder.BuildResponse(page, begin, message_end)));
      begin = message_end;
    }
    return absl::OkStatus();
  };
  return ForEachSource(history, selection, [&](const storage::Source& source) {
    builder.StartSource(source.name);
    return ForEachRowRange(history, environment, source, selection, send_range);
  });
}

}  // namespace fpd::service
