// Downsamples an episode that was logged faster than the environment's sample time.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

namespace fpd::service {

// A view of one row of a log.
struct LogRow {
  double time = 0;
  std::span<const double> states;
  std::span<const double> disturbances;
  std::span<const double> actions;  // Held until the next row.
  bool is_excluded = false;
};

// Emits a row every `period` seconds, starting at an episode's first row. The measurements are
// interpolated linearly, and the action is the time average over the following period.
class Resampler {
 public:
  using RowCallback = std::function<void(const LogRow&)>;

  Resampler(double period, RowCallback emit_row)
      : period_(period), emit_row_(std::move(emit_row)) {}

  // Times must increase within an episode.
  void AddRow(const LogRow& row);
  // Emits the last row with a NaN action, because the log does not cover its whole period.
  void EndEpisode();

 private:
  struct Sample {
    double time = 0;
    std::vector<double> states;
    std::vector<double> disturbances;
    std::vector<double> actions;
    bool is_excluded = false;

    void AssignRow(const LogRow& row);
    LogRow view() const { return {time, states, disturbances, actions, is_excluded}; }
  };

  void IntegrateAction(double end_time);

  double period_;
  RowCallback emit_row_;
  double start_time_ = 0;
  int64_t period_count_ = -1;  // From `start_time_` to `pending_output_`; -1 between episodes.
  double integration_time_ = 0;
  Sample last_input_;
  Sample pending_output_;  // Its action is the average up to `integration_time_`.
};

}  // namespace fpd::service
