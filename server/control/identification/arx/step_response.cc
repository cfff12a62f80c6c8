#include "server/control/identification/arx/step_response.h"

#include <algorithm>
#include <cmath>

#include "server/control/model/arx_model.h"

namespace fpd::control {
namespace {

// Returns the time at which each output first reaches `fraction` of its gain after a unit step in
// `input`, interpolated linearly between steps.
std::optional<Vector> ComputeRiseTimes(const SignalDimensions& signals, const Matrix& coefficients,
                                       const Vector& gains, Index input, double fraction) {
  constexpr Index kMaxSimulationSteps = 100'000;
  const Index n = signals.output_count;
  Vector regressors = Vector::Zero(coefficients.rows() - 1);  // Without the constant.
  Vector times = (gains.array() == 0).select(0, Vector::Constant(n, NAN));
  for (Index t = 0; t < kMaxSimulationSteps && times.hasNaN(); ++t) {
    regressors[n + input] = 1;
    const Vector next_outputs =
        coefficients.bottomRows(regressors.size()).transpose().lazyProduct(regressors);
    for (Index i = 0; i < n; ++i) {
      if (!std::isnan(times[i]) || next_outputs[i] / gains[i] < fraction) continue;
      times[i] = static_cast<double>(t) +
                 (fraction * gains[i] - regressors[i]) / (next_outputs[i] - regressors[i]);
    }
    std::shift_right(regressors.data(), regressors.data() + regressors.size(),
                     GetSampleSize(signals));
    regressors.head(n) = next_outputs;
  }
  return times.hasNaN() ? std::nullopt : std::optional(times);
}

}  // namespace

std::optional<FopdtParameters> FitFopdt(const SignalDimensions& signals, const Matrix& coefficients,
                                        const Matrix& gains) {
  FopdtParameters fopdt{.dead_times = Matrix(gains.rows(), gains.cols()),
                        .time_constants = Matrix(gains.rows(), gains.cols())};
  for (Index input = 0; input < gains.cols(); ++input) {
    const auto times_28 =
        ComputeRiseTimes(signals, coefficients, gains.col(input), input, 1 - std::exp(-1.0 / 3));
    const auto times_63 =
        ComputeRiseTimes(signals, coefficients, gains.col(input), input, 1 - std::exp(-1.0));
    if (!times_28 || !times_63) return std::nullopt;
    fopdt.time_constants.col(input) = (1.5 * (*times_63 - *times_28)).cwiseMin(*times_63);
    fopdt.dead_times.col(input) = *times_63 - fopdt.time_constants.col(input);
  }
  return fopdt;
}

}  // namespace fpd::control
