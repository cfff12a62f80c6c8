#include "server/service/session/step_input.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "proto/support/status.h"
#include "server/common/runtime/clock.h"
#include "server/service/spec/bounds.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

// JSON and checkpoints represent step numbers as doubles.
constexpr int64_t kMaxStepNumber = int64_t{1} << 53;

// A step's states or disturbances.
struct MeasurementField {
  const RepeatedDouble& values;
  absl::Span<const uint32_t> missing_indices;
};

// Replaces the missing values with `fill_value`. It ignores indices that are out of range, which
// CheckMeasurements rejects.
void CopyMeasurements(const MeasurementField& measurements, double fill_value,
                      std::vector<double>& destination) {
  destination.assign(measurements.values.begin(), measurements.values.end());
  for (const uint32_t index : measurements.missing_indices) {
    if (index < destination.size()) destination[index] = fill_value;
  }
}

absl::Status CheckMeasurements(const MeasurementField& measurements, Index signal_count,
                               std::string_view signal_kind, std::string_view field,
                               std::string_view missing_field) {
  if (measurements.missing_indices.empty() || measurements.values.size() != signal_count) {
    return CheckVector(measurements.values, signal_count, signal_kind, field);
  }
  if (const uint32_t max_index = std::ranges::max(measurements.missing_indices);
      max_index >= signal_count) {
    return MakeInvalidArgumentError("{}: has index {}, but there are {} {}s", missing_field,
                                    max_index, signal_count, signal_kind);
  }
  std::vector<double> values;
  CopyMeasurements(measurements, 0, values);
  return CheckFinite(values, field);
}

absl::Status CheckPreview(const v1::Matrix& preview, Index output_count) {
  if (preview.values().empty()) return absl::OkStatus();
  const Index step_count = GetRowCount(preview, output_count);
  if (step_count > kMaxPreviewSteps) {
    return MakeInvalidArgumentError("preview: has {} steps, beyond the limit of {}", step_count,
                                    kMaxPreviewSteps);
  }
  return ToMatrix(preview, step_count, output_count, "preview").status();
}

// NaN, which marks a missing value, equals NaN.
bool AreValuesEqual(absl::Span<const double> left, absl::Span<const double> right) {
  return std::ranges::equal(
      left, right, [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

}  // namespace

absl::Status CheckStep(const v1::Step& step, const ValidatedEnvironment& environment,
                       bool is_first_step) {
  const control::SignalDimensions& signals = environment.signals;
  if (step.step() < 0 || step.step() > kMaxStepNumber) {
    return MakeInvalidArgumentError("step: must be from 0 to {}, not {}", kMaxStepNumber,
                                    step.step());
  }
  FPD_RETURN_IF_ERROR(CheckMeasurements({step.state(), step.missing()}, signals.output_count,
                                        "state", "state", "missing"));
  FPD_RETURN_IF_ERROR(CheckMeasurements({step.disturbances(), step.missing_disturbances()},
                                        signals.disturbance_count, "disturbance", "disturbances",
                                        "missing_disturbances"));
  if (!step.applied().empty()) {
    FPD_RETURN_IF_ERROR(CheckVector(step.applied(), signals.action_count, "action", "applied"));
  } else if (step.mode() == v1::MODE_MANUAL) {
    return MakeInvalidArgumentError("applied: is needed in manual mode");
  } else if (!is_first_step && !step.new_episode() && environment.message.require_applied()) {
    return MakeInvalidArgumentError("applied: is needed on every step in environment '{}'",
                                    environment.message.name());
  }
  if (!step.setpoint().empty()) {
    FPD_RETURN_IF_ERROR(CheckVector(step.setpoint(), signals.output_count, "state", "setpoint"));
  }
  if (!v1::Mode_IsValid(step.mode())) {
    return MakeInvalidArgumentError("mode: must be auto or manual, not {}",
                                    static_cast<int>(step.mode()));
  }
  if (!std::isfinite(step.time())) {
    return MakeInvalidArgumentError("time: must be finite, not {}", step.time());
  }
  if (!std::isfinite(step.sent())) {
    return MakeInvalidArgumentError("sent: must be finite, not {}", step.sent());
  }
  return CheckPreview(step.preview(), signals.output_count);
}

bool HasTimeGap(const v1::Step& step, const ValidatedEnvironment& environment, double previous_time,
                double time) {
  if (!environment.message.has_sample_time()) return false;
  const double sample_time = environment.message.sample_time();
  if (step.has_time()) return time < previous_time || time - previous_time > 1.5 * sample_time;
  // These are wall-clock times, and a simulation may run at any speed, so only a long pause counts.
  return time - previous_time > std::max(60.0, 5 * sample_time);
}

double GetStepTime(const v1::Step& step) {
  if (step.has_time()) return step.time();
  return step.has_sent() ? step.sent() : runtime::GetUnixTime();
}

void CopyStep(const v1::Step& step, storage::StepRecord& record) {
  constexpr double kMissingValue = std::numeric_limits<double>::quiet_NaN();
  record.step = step.step();
  CopyMeasurements({step.state(), step.missing()}, kMissingValue, record.states);
  CopyMeasurements({step.disturbances(), step.missing_disturbances()}, kMissingValue,
                   record.disturbances);
  record.applied.assign(step.applied().begin(), step.applied().end());
  record.preview.assign(step.preview().values().begin(), step.preview().values().end());
  record.manual = step.mode() == v1::MODE_MANUAL;
  record.learn = !step.has_learn() || step.learn();
  record.status = step.local() ? v1::STATUS_LOCAL : v1::STATUS_OK;
}

std::optional<std::string_view> FindConflictingField(const v1::Step& step,
                                                     const storage::StepRecord& record) {
  storage::StepRecord repeated;
  CopyStep(step, repeated);
  if (!AreValuesEqual(repeated.states, record.states)) return "state";
  if (!AreValuesEqual(repeated.disturbances, record.disturbances)) return "disturbances";
  if (!repeated.applied.empty() && repeated.applied != record.applied) return "applied";
  if (!step.setpoint().empty() && !AreValuesEqual(step.setpoint(), record.setpoint)) {
    return "setpoint";
  }
  if (repeated.preview != record.preview) return "preview";
  if (repeated.manual != record.manual) return "mode";
  if (repeated.learn != record.learn) return "learn";
  if (step.has_time() && step.time() != record.time) return "time";
  return std::nullopt;
}

}  // namespace fpd::service
