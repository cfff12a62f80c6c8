// Detects missing, out-of-range and frozen measurements.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "server/control/math/archive.h"
#include "server/control/math/signal_names.h"
#include "server/control/math/types.h"

namespace fpd::control {

// The vectors have one entry per output.
struct SensorConfig {
  SignalNames names;
  Vector min;  // The valid range; infinite where there is no limit.
  Vector max;
  // If set, replaces the statistical tests: a sensor is frozen after this many exact repeats, or
  // never if it is 0.
  std::optional<uint32_t> frozen_after;
};

// A measurement is faulty if it is missing, outside its range, or frozen. Exact repeats alone do
// not imply a frozen sensor, because a quantized measurement of a plant in steady state repeats
// indefinitely. One of these must also hold:
//
//  - the signal was noisy, so that this many repeats are improbable;
//  - the model keeps predicting a change that the sensor can resolve, and that far exceeds the
//    changes predicted during earlier valid repeats, such as those that a deadband causes.
//
// An output without a declared range is never rejected as frozen; there, the first condition only
// makes it suspect.
class SensorValidator {
 public:
  struct Result {
    bool is_faulty_or_suspect() const { return is_suspect || fault_step_count > 0; }

    bool is_suspect = false;   // An accepted measurement may come from a sensor that just froze.
    int fault_step_count = 0;  // The duration of the longest current fault; 0 if there is none.
    std::string message;       // Describes that fault, or else a suspect measurement.
  };

  explicit SensorValidator(Index output_count);

  // Copies `measurements` to `validated`, with NaN in place of each faulty one.
  Result ValidateMeasurements(const SensorConfig& config, std::span<const double> measurements,
                              Vector& validated);
  // `innovation` is that of the same step, or empty if there was no prediction.
  void ObserveInnovation(const Vector& innovation);

  void SerializeState(Archive& archive);

 private:
  void FlagSuspectRepeats(const std::string& name, Index i, Result& result) const;
  void UpdateStatistics(const SensorConfig& config, Index i, double measurement);
  double ComputeRepeatProbability(Index i) const;
  bool DetectFrozenSensor(const SensorConfig& config, Index i);

  // One entry per output.
  Vector last_value_;    // The latest measurement within the range.
  Vector repeat_count_;  // The number of consecutive repeats of that value.
  Vector last_change_;   // The magnitude of the change that led to that value.
  Vector min_change_;    // An upper bound on the sensor's resolution.
  Vector max_change_;    // Excludes the latest change.
  Vector change_count_;
  Vector repeat_fraction_;  // Among recent measurements.
  Vector innovation_sum_;   // Over the repeats: minus the change that the model has predicted.
  // The largest recent |innovation_sum_| of repeats that ended with a small change.
  Vector deadband_estimate_;
  Vector mismatch_step_count_;  // Steps at which the predicted change was large enough to resolve.
  Vector fault_step_count_;
};

}  // namespace fpd::control
