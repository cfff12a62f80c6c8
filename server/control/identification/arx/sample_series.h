// A time series of samples, from which the rows of an ARX regression are formed.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/model/arx_model.h"
#include "server/control/model/state_layout.h"
#include "server/control/model/transition.h"

namespace fpd::control {

// Samples and regressors are as in model/arx_model.h. A discontinuity, such as the start of an
// episode or a removed outlier, separates samples that no regression row may span.
class SampleSeries {
 public:
  explicit SampleSeries(const SignalDimensions& signals)
      : signals_(signals), sample_size_(GetSampleSize(signals)) {}
  SampleSeries(const SignalDimensions& signals, const std::vector<Episode>& episodes);

  const SignalDimensions& signals() const { return signals_; }
  Index sample_size() const { return sample_size_; }
  Index size() const { return std::ssize(available_lag_counts_); }
  Eigen::Map<const RowMatrix> samples() const { return {samples_.data(), size(), sample_size_}; }

  Eigen::Map<const Vector> GetOutputs(Index t) const {
    return {&samples_[t * sample_size_], signals_.output_count};
  }
  Eigen::Map<Vector> GetOutputs(Index t) {
    return {&samples_[t * sample_size_], signals_.output_count};
  }

  // Returns the number of consecutive transitions that end at sample `t`.
  Index GetAvailableLagCount(Index t) const { return std::min(available_lag_counts_[t], t); }
  // Returns the number of samples with at least `lag_count` available lags.
  Index CountRegressionRows(int lag_count) const;
  Index CountTransitions() const { return CountRegressionRows(1); }
  // Whether a transition starts at sample `t`. If none does, the sample's inputs are unknown.
  bool HasSuccessor(Index t) const { return t + 1 < size() && GetAvailableLagCount(t + 1) > 0; }

  // Writes (φ(t), y(t)) to `row`. Requires GetAvailableLagCount(t) ≥ lag_count.
  void GetRegressionRow(Index t, int lag_count, Vector& row) const;
  // Writes the one-step prediction of y(t) to `prediction`, and the regression row to `row`.
  void PredictOutputs(Index t, const Matrix& coefficients, Vector& row, Vector& prediction) const;

  // Here and below, `state` has the layout StateLayout::CreateForLags(signals(), lag_count).
  // Whether the newest outputs of the series are those in `state`.
  bool EndsWithState(const Vector& state, int lag_count) const;
  // Appends a discontinuity, and then the samples in `state`.
  void StartEpisode(const Vector& state, int lag_count);
  // Appends the transition that starts at the newest sample.
  void AppendTransition(const Transition& transition);
  // Whether `transition` leaves the outputs unchanged and has the inputs of the newest transition.
  bool IsRepeatedTransition(const Transition& transition) const;
  // Removes the transition from sample `t` - 1 to sample `t`.
  void MarkDiscontinuity(Index t);

  // Returns the samples in [begin, end), or from `begin` on. A negative `begin` counts as 0.
  SampleSeries CopyRange(Index begin, Index end) const;
  SampleSeries CopyRange(Index begin) const { return CopyRange(begin, size()); }

  void SerializeState(const std::string& key_prefix, Archive& archive);

 private:
  // Appends a zero sample, and returns a view of it.
  Eigen::Map<Vector> AppendSample(Index available_lag_count);

  SignalDimensions signals_;
  Index sample_size_;
  std::vector<double> samples_;
  std::vector<Index> available_lag_counts_;
};

}  // namespace fpd::control
