// Summary statistics of a SampleSeries, and the errors of an ARX model on it.
#pragma once

#include "server/control/identification/arx/sample_series.h"
#include "server/control/math/types.h"

namespace fpd::control {

// Returns the standard deviation of each signal of a sample; exactly zero for a constant one.
Vector ComputeSignalStd(const SampleSeries& series);

// Returns the root mean square of each output's increment y(t) - y(t-1).
Vector ComputeIncrementRms(const SampleSeries& series);

// Returns the one-step prediction errors, with one column per regression row of `series`.
Matrix ComputeResiduals(const SampleSeries& series, const Matrix& coefficients);

// Adds each output's squared errors in a free-run simulation from sample `start` on, in which
// predictions replace the measured outputs. Each episode starts from its own initial outputs.
void AccumulateSimulationErrors(SampleSeries series, Index start, const Matrix& coefficients,
                                Vector& squared_errors);

}  // namespace fpd::control
