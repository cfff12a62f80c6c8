// Detects outputs that do not respond to the actions as the model predicts.
#pragma once

#include <optional>
#include <vector>

#include "server/control/math/archive.h"
#include "server/control/math/types.h"

namespace fpd::control {

// A constant load disturbance gives a constant innovation; an unresponsive output gives an
// innovation that varies with the actions. An output is flagged when it stays outside its setpoint
// band for kMinDeviationSteps (15) steps, the model predicts its return, and a constant disturbance
// does not explain the innovation. The flag clears when the output moves by kMinResponseFraction
// (0.25) of the predicted change or of the setpoint error, whichever is smaller, and by at least
// twice the noise band.
class ResponseFaultDetector {
 public:
  struct Sample {
    const Vector& outputs;               // NaN for a missing one.
    const Vector& innovation;            // Per step; empty if there was no prediction.
    const Vector& disturbance_estimate;  // Already subtracted from `innovation`.
    const Vector& setpoint;
    const Matrix& precision;    // An output with zero precision has no setpoint, and is skipped.
    bool is_saturated = false;  // Some applied action was at a bound of its range.
  };

  explicit ResponseFaultDetector(Index output_count);

  void AddSample(const Sample& sample);
  // Returns the index of the first flagged output.
  std::optional<Index> FindUnresponsiveOutput() const;

  void SerializeState(Archive& archive);

 private:
  // The state of the test for one output. An "error" is the innovation before the disturbance
  // estimate is subtracted.
  struct OutputMonitor {
    void Reset(double output, double disturbance_estimate);
    void AddSample(const Sample& sample, Index i);
    double ComputeNoiseBand(double magnitude) const;
    void UpdateNoiseStatistics(double change, double error, double noise_band);
    void StartDeviationInterval(double error, double disturbance_estimate);
    bool IsUnresponsive(double setpoint_error, double noise_band, bool is_saturated) const;

    // Statistics of the sensor.
    double previous_output = 0;
    double previous_error = 0;
    double filtered_error = 0;
    double sample_count = 0;
    double noise_level = 0;  // The mean magnitude of the changes that are only noise.
    double change_count = 0;
    double min_change = 0;  // An upper bound on the sensor's resolution.

    // The level at which the output is constant to within its noise band, and the conditions at the
    // step at which it reached that level.
    double level = 0;
    double level_entry_error = 0;
    bool was_unsaturated_at_entry = true;

    // The deviation interval: the steps since the output was last near its setpoint, or approached
    // it.
    double onset_error = 0;
    double onset_disturbance = 0;
    double deviation_step_count = 0;
    double predicted_change = 0;  // Over the interval, with the disturbance at onset_disturbance.

    // The distance from `level` that clears the flag; 0 if the output is not flagged.
    double clear_threshold = 0;
  };

  std::vector<OutputMonitor> monitors_;
};

}  // namespace fpd::control
