// The spacing of a log's rows in time and in step numbers, estimated from its first rows.
#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "fpd/v1/environment.pb.h"
#include "fpd/v1/history.pb.h"

namespace fpd::service {

struct SamplingPattern {
  // The median time increment, in seconds. Absent if the times cannot be used to detect gaps.
  std::optional<double> period;
  // The median increment of the step number. Absent if the step numbers do not increase.
  std::optional<double> stride;
  // `period` differs from the environment's sample time, and the user asked for resampling.
  bool needs_resampling = false;

  // Whether a row with these increments over the previous row is the next sample.
  bool IsNextSample(double time_increment, double step_increment) const {
    return (!period || (time_increment > 0.5 * *period && time_increment <= 1.5 * *period)) &&
           (!stride || step_increment == *stride);
  }
};

// Fails if the log is in reverse order, or if its period is not the environment's sample time and
// it cannot be resampled.
absl::StatusOr<SamplingPattern> EstimateSamplingPattern(const v1::Rows& initial_rows,
                                                        const v1::Environment& environment,
                                                        bool allow_resampling);

}  // namespace fpd::service
