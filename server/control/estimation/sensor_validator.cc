#include "server/control/estimation/sensor_validator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace fpd::control {
namespace {

constexpr double kMissingValue = std::numeric_limits<double>::quiet_NaN();
// The number of changes after which a signal's statistics are usable.
constexpr int kMinChangeCount = 20;
constexpr double kRepeatForgettingFactor = 0.98;
// Repeats with a probability below the first are not learned from; below the second, they are not
// attributed to chance.
constexpr double kSuspectProbability = 0.02;
constexpr double kFrozenProbability = 1e-9;
// How long a predicted change may be absent, which allows for unmodeled dead time. The second
// applies to a small predicted change of a signal without usable statistics.
constexpr int kMinMismatchSteps = 15;
constexpr int kMinWeakMismatchSteps = 60;

}  // namespace

SensorValidator::SensorValidator(Index output_count)
    : last_value_(Vector::Constant(output_count, kMissingValue)),
      repeat_count_(Vector::Zero(output_count)),
      last_change_(repeat_count_),
      min_change_(repeat_count_),
      max_change_(repeat_count_),
      change_count_(repeat_count_),
      repeat_fraction_(repeat_count_),
      innovation_sum_(repeat_count_),
      deadband_estimate_(repeat_count_),
      mismatch_step_count_(repeat_count_),
      fault_step_count_(repeat_count_) {}

SensorValidator::Result SensorValidator::ValidateMeasurements(const SensorConfig& config,
                                                              std::span<const double> measurements,
                                                              Vector& validated) {
  Result result;
  validated = Eigen::Map<const Vector>(measurements.data(), std::ssize(measurements));
  for (Index i = 0; i < validated.size(); ++i) {
    const std::string& name = config.names[i];
    const double measurement = validated[i];
    const bool is_in_range = config.min[i] <= measurement && measurement <= config.max[i];
    if (is_in_range) UpdateStatistics(config, i, measurement);
    const bool is_frozen = is_in_range && repeat_count_[i] > 0 && DetectFrozenSensor(config, i);
    if (is_in_range && !is_frozen) {
      fault_step_count_[i] = 0;
      if (repeat_count_[i] > 0 && !config.frozen_after) FlagSuspectRepeats(name, i, result);
      continue;
    }
    validated[i] = kMissingValue;
    // A frozen sensor has been faulty since the first repeat.
    fault_step_count_[i] =
        std::min(std::max(fault_step_count_[i] + 1, is_frozen ? repeat_count_[i] : 0), 1e9);
    if (fault_step_count_[i] <= result.fault_step_count) continue;
    result.fault_step_count = static_cast<int>(fault_step_count_[i]);
    result.message = std::isnan(measurement) ? fmt::format("'{}' is missing", name)
                     : is_frozen ? fmt::format("'{}' is frozen at {}", name, measurement)
                                 : fmt::format("'{}' reads {}, outside its range [{}, {}]", name,
                                               measurement, config.min[i], config.max[i]);
  }
  return result;
}

void SensorValidator::ObserveInnovation(const Vector& innovation) {
  for (Index i = 0; i < innovation.size(); ++i) {
    if (repeat_count_[i] > 0 && std::isfinite(innovation[i])) innovation_sum_[i] += innovation[i];
  }
}

void SensorValidator::FlagSuspectRepeats(const std::string& name, Index i, Result& result) const {
  // The first repeats of a noisy signal may come from a sensor that has just frozen.
  result.is_suspect |=
      ComputeRepeatProbability(i) < kSuspectProbability || mismatch_step_count_[i] > 0;
  if (result.message.empty() && ComputeRepeatProbability(i) < kFrozenProbability) {
    result.message = fmt::format("'{}' seems frozen at {}", name, last_value_[i]);
  }
}

void SensorValidator::UpdateStatistics(const SensorConfig& config, Index i, double measurement) {
  if (measurement == last_value_[i]) {
    ++repeat_count_[i];
    return;
  }
  if (!std::isnan(last_value_[i])) {
    const double change = std::abs(measurement - last_value_[i]);
    min_change_[i] = change_count_[i] == 0 ? change : std::min(min_change_[i], change);
    if (fault_step_count_[i] == 0) {  // The statistics describe only the working sensor.
      max_change_[i] = std::max(max_change_[i], last_change_[i]);
      if (repeat_count_[i] > 0) {
        repeat_fraction_[i] =
            1 - (1 - repeat_fraction_[i]) * std::pow(kRepeatForgettingFactor, repeat_count_[i]);
      }
      repeat_fraction_[i] *= kRepeatForgettingFactor;
    }
    if (change_count_[i] > 0 && change <= 3 * min_change_[i]) {
      deadband_estimate_[i] = std::max(0.999 * deadband_estimate_[i], std::abs(innovation_sum_[i]));
    }
    last_change_[i] = change;
    ++change_count_[i];
  }
  // Approaching a bound gradually and staying there is normal, as for an empty tank.
  const bool is_at_bound = measurement == config.min[i] || measurement == config.max[i];
  if (is_at_bound && (change_count_[i] < 2 || last_change_[i] <= 3 * max_change_[i])) {
    last_change_[i] = 0;
  }
  last_value_[i] = measurement;
  repeat_count_[i] = innovation_sum_[i] = mismatch_step_count_[i] = 0;
}

// Returns 1 for a signal that may be in steady state: one whose last change was near its
// resolution, or at the level of round-off.
double SensorValidator::ComputeRepeatProbability(Index i) const {
  const bool is_noisy = change_count_[i] >= kMinChangeCount && repeat_fraction_[i] < 0.5 &&
                        last_change_[i] > 2.5 * min_change_[i] &&
                        last_change_[i] > 1e-9 * std::max(std::abs(last_value_[i]), max_change_[i]);
  return is_noisy ? std::pow(std::max(repeat_fraction_[i], 0.01), repeat_count_[i]) : 1;
}

bool SensorValidator::DetectFrozenSensor(const SensorConfig& config, Index i) {
  if (config.frozen_after) {
    return *config.frozen_after > 0 && repeat_count_[i] >= *config.frozen_after;
  }
  const double min = config.min[i];
  const double max = config.max[i];
  if (!std::isfinite(min) && !std::isfinite(max)) return false;
  if ((last_value_[i] == min || last_value_[i] == max) && last_change_[i] == 0) return false;
  if (ComputeRepeatProbability(i) < kFrozenProbability) return true;

  const bool has_statistics = change_count_[i] >= kMinChangeCount;
  const double scale =
      std::isfinite(max - min) ? max - min : std::abs(last_value_[i]) + max_change_[i];
  const double resolvable_change = std::max(has_statistics ? 3 * min_change_[i] : 0, 0.005 * scale);
  if (std::abs(innovation_sum_[i]) > resolvable_change) ++mismatch_step_count_[i];
  const bool is_conclusive =
      has_statistics || std::abs(innovation_sum_[i]) > 10 * resolvable_change;
  // Learning is suspended while the mismatch lasts, so the model cannot adapt to a frozen sensor.
  return mismatch_step_count_[i] >= (is_conclusive ? kMinMismatchSteps : kMinWeakMismatchSteps) &&
         std::abs(innovation_sum_[i]) >= 3 * deadband_estimate_[i];
}

void SensorValidator::SerializeState(Archive& archive) {
  archive.SerializeField("sensors.last", last_value_);
  archive.SerializeField("sensors.repeats", repeat_count_);
  archive.SerializeField("sensors.arrival", last_change_);
  archive.SerializeField("sensors.finest", min_change_);
  archive.SerializeField("sensors.largest", max_change_);
  archive.SerializeField("sensors.moves", change_count_);
  archive.SerializeField("sensors.repeat_share", repeat_fraction_);
  archive.SerializeField("sensors.owed", innovation_sum_);
  archive.SerializeField("sensors.forgiven", deadband_estimate_);
  archive.SerializeField("sensors.overdue", mismatch_step_count_);
  archive.SerializeField("sensors.fault_steps", fault_step_count_);
}

}  // namespace fpd::control
