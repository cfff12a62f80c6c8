#include "server/control/estimation/response_fault_detector.h"

#include <algorithm>
#include <cmath>

namespace fpd::control {
namespace {

constexpr double kErrorFilterGain = 0.2;
constexpr double kNoiseFilterGain = 0.02;
constexpr double kNoiseBandFactor = 6;     // About five standard deviations.
constexpr double kMinRelativeBand = 1e-3;  // Of the output's magnitude.
constexpr double kSetpointBandFactor = 3;
constexpr double kMinDeviationSteps = 15;      // Allows for unmodeled dead time.
constexpr double kMinResponseFraction = 0.25;  // Of the predicted change.

}  // namespace

ResponseFaultDetector::ResponseFaultDetector(Index output_count) : monitors_(output_count) {}

void ResponseFaultDetector::AddSample(const Sample& sample) {
  for (Index i = 0; i < sample.outputs.size(); ++i) {
    OutputMonitor& monitor = monitors_[i];
    const double output = sample.outputs[i];
    if (std::isnan(output)) continue;
    if (std::abs(output - monitor.level) > monitor.clear_threshold) monitor.clear_threshold = 0;
    if (sample.innovation.size() == 0 || sample.precision(i, i) == 0 || monitor.sample_count == 0) {
      monitor.Reset(output, sample.disturbance_estimate[i]);
    } else {
      monitor.AddSample(sample, i);
    }
    monitor.previous_output = output;
  }
}

std::optional<Index> ResponseFaultDetector::FindUnresponsiveOutput() const {
  const auto flagged = std::ranges::find_if(
      monitors_, [](const OutputMonitor& monitor) { return monitor.clear_threshold > 0; });
  return flagged == monitors_.end() ? std::nullopt : std::optional(flagged - monitors_.begin());
}

void ResponseFaultDetector::OutputMonitor::Reset(double output, double disturbance_estimate) {
  sample_count = std::max(sample_count, 1.0);
  if (clear_threshold == 0) level = output;
  previous_error = filtered_error = level_entry_error = disturbance_estimate;
  was_unsaturated_at_entry = true;
  StartDeviationInterval(disturbance_estimate, disturbance_estimate);
}

void ResponseFaultDetector::OutputMonitor::AddSample(const Sample& sample, Index i) {
  const double output = sample.outputs[i];
  const double error = sample.innovation[i] + sample.disturbance_estimate[i];
  const double change = output - previous_output;
  const double setpoint_error = sample.setpoint[i] - output;
  const double noise_band =
      ComputeNoiseBand(std::max(std::abs(sample.setpoint[i]), std::abs(output)));
  const bool was_deviating = deviation_step_count > 0;
  UpdateNoiseStatistics(change, error, noise_band);
  if (clear_threshold > 0) return;

  const bool is_deviating = std::abs(setpoint_error) > kSetpointBandFactor * noise_band;
  const bool has_level_changed = std::abs(output - level) > noise_band;
  const bool is_approaching =
      has_level_changed && std::abs(setpoint_error) < std::abs(sample.setpoint[i] - level);
  if (has_level_changed || !is_deviating) {
    level = output;
    level_entry_error = error;
    was_unsaturated_at_entry = !sample.is_saturated;
  }
  if (!is_deviating || is_approaching || (!was_deviating && has_level_changed)) {
    StartDeviationInterval(error, sample.disturbance_estimate[i]);
  } else if (has_level_changed && !sample.is_saturated) {
    // The actions are not saturated, so they may still reverse the change.
    StartDeviationInterval(onset_error, sample.disturbance_estimate[i]);
  }
  if (!is_deviating) return;

  ++deviation_step_count;
  predicted_change += change - (error - onset_disturbance);
  if (IsUnresponsive(setpoint_error, noise_band, sample.is_saturated)) {
    clear_threshold = std::max(
        2 * noise_band,
        kMinResponseFraction * std::min(std::abs(setpoint_error), std::abs(predicted_change)));
  }
}

// Returns the largest change that noise and quantization alone can cause.
double ResponseFaultDetector::OutputMonitor::ComputeNoiseBand(double magnitude) const {
  // The first two changes may be jumps caused by a fault, and not quantization steps.
  const double resolution = change_count > 2 ? min_change : std::min(min_change, 0.05 * magnitude);
  return std::max(
      {kNoiseBandFactor * noise_level, 1.01 * resolution, kMinRelativeBand * magnitude});
}

void ResponseFaultDetector::OutputMonitor::UpdateNoiseStatistics(double change, double error,
                                                                 double noise_band) {
  // A real change is predicted, so it leaves the error constant; an unresponsive output changes the
  // error but stays constant itself. Only noise changes both.
  const double noise = std::min(std::abs(change), std::abs(error - previous_error));
  const double gain = std::max(kNoiseFilterGain, 1 / sample_count++);
  noise_level +=
      gain * ((gain > kErrorFilterGain ? noise : std::min(noise, noise_band)) - noise_level);
  filtered_error += kErrorFilterGain * (error - filtered_error);
  if (noise_level < 1e-280) noise_level = 0;  // Subnormal arithmetic is slow.
  if (std::abs(filtered_error) < 1e-280) filtered_error = 0;
  previous_error = error;
  if (change != 0) {
    min_change = change_count++ == 0 ? std::abs(change) : std::min(min_change, std::abs(change));
  }
}

void ResponseFaultDetector::OutputMonitor::StartDeviationInterval(double error,
                                                                  double disturbance_estimate) {
  onset_error = error;
  onset_disturbance = disturbance_estimate;
  deviation_step_count = predicted_change = 0;
}

bool ResponseFaultDetector::OutputMonitor::IsUnresponsive(double setpoint_error, double noise_band,
                                                          bool is_saturated) const {
  const double predicted_return = setpoint_error > 0 ? predicted_change : -predicted_change;
  if (deviation_step_count < kMinDeviationSteps ||
      predicted_return <= noise_band * (4 + std::sqrt(deviation_step_count))) {
    return false;
  }
  const auto has_error_changed = [&](double earlier_error) {
    return std::abs(filtered_error - earlier_error) >
           std::max(noise_band, kMinResponseFraction * std::abs(filtered_error));
  };
  if (is_saturated) return was_unsaturated_at_entry || has_error_changed(onset_error);
  // A client that samples the rule sends one state repeatedly. Without saturation, that is not a
  // fault.
  return change_count > 0 && predicted_return > 2 * std::abs(setpoint_error) &&
         has_error_changed(level_entry_error);
}

void ResponseFaultDetector::SerializeState(Archive& archive) {
  const auto serialize_member = [&]<typename Scalar>(const char* key,
                                                     Scalar OutputMonitor::* member) {
    Vector values(monitors_.size());
    for (Index i = 0; i < values.size(); ++i) values[i] = monitors_[i].*member;
    archive.SerializeField(key, values);
    for (Index i = 0; i < values.size(); ++i) monitors_[i].*member = static_cast<Scalar>(values[i]);
  };
  serialize_member("watch.last", &OutputMonitor::previous_output);
  serialize_member("watch.last_error", &OutputMonitor::previous_error);
  serialize_member("watch.recent_error", &OutputMonitor::filtered_error);
  serialize_member("watch.count", &OutputMonitor::sample_count);
  serialize_member("watch.jitter", &OutputMonitor::noise_level);
  serialize_member("watch.moves", &OutputMonitor::change_count);
  serialize_member("watch.finest", &OutputMonitor::min_change);
  serialize_member("watch.anchor", &OutputMonitor::level);
  serialize_member("watch.arrival_error", &OutputMonitor::level_entry_error);
  serialize_member("watch.arrived_free", &OutputMonitor::was_unsaturated_at_entry);
  serialize_member("watch.onset_error", &OutputMonitor::onset_error);
  serialize_member("watch.baseline", &OutputMonitor::onset_disturbance);
  serialize_member("watch.steps", &OutputMonitor::deviation_step_count);
  serialize_member("watch.owed", &OutputMonitor::predicted_change);
  serialize_member("watch.release", &OutputMonitor::clear_threshold);
}

}  // namespace fpd::control
