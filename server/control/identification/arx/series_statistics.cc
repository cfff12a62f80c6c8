#include "server/control/identification/arx/series_statistics.h"

#include <algorithm>

#include "server/control/model/arx_model.h"

namespace fpd::control {

// Welford's algorithm.
Vector ComputeSignalStd(const SampleSeries& series) {
  const auto samples = series.samples();
  Vector sum_of_squares = Vector::Zero(samples.cols());
  Vector mean = sum_of_squares;
  double count = 0;
  for (Index t = 0; t < series.size(); ++t) {
    if (!series.HasSuccessor(t)) continue;
    ++count;
    for (Index i = 0; i < samples.cols(); ++i) {
      const double deviation = samples(t, i) - mean[i];
      mean[i] += deviation / count;
      sum_of_squares[i] += deviation * (samples(t, i) - mean[i]);
    }
  }
  return (sum_of_squares / std::max(count - 1, 1.0)).cwiseSqrt();
}

Vector ComputeIncrementRms(const SampleSeries& series) {
  Vector sum_of_squares = Vector::Zero(series.signals().output_count);
  for (Index t = 0; t < series.size(); ++t) {
    if (!series.HasSuccessor(t)) continue;
    sum_of_squares += (series.GetOutputs(t + 1) - series.GetOutputs(t)).cwiseAbs2();
  }
  return (sum_of_squares / std::max<Index>(series.CountTransitions(), 1)).cwiseSqrt();
}

Matrix ComputeResiduals(const SampleSeries& series, const Matrix& coefficients) {
  const int lag_count = CountLags(series.signals(), coefficients);
  Matrix residuals(coefficients.cols(), series.CountRegressionRows(lag_count));
  Vector row;
  Vector prediction;
  for (Index t = 0, column = 0; t < series.size(); ++t) {
    if (series.GetAvailableLagCount(t) < lag_count) continue;
    series.PredictOutputs(t, coefficients, row, prediction);
    residuals.col(column++) = series.GetOutputs(t) - prediction;
  }
  return residuals;
}

void AccumulateSimulationErrors(SampleSeries series, Index start, const Matrix& coefficients,
                                Vector& squared_errors) {
  const int lag_count = CountLags(series.signals(), coefficients);
  Vector row;
  Vector prediction;
  for (Index t = start; t < series.size(); ++t) {
    if (series.GetAvailableLagCount(t) < lag_count) continue;
    series.PredictOutputs(t, coefficients, row, prediction);
    squared_errors += (series.GetOutputs(t) - prediction).cwiseAbs2();
    series.GetOutputs(t) = prediction;
  }
}

}  // namespace fpd::control
