#include "server/control/identification/arx/sample_series.h"

#include <algorithm>

namespace fpd::control {

SampleSeries::SampleSeries(const SignalDimensions& signals, const std::vector<Episode>& episodes)
    : SampleSeries(signals) {
  const auto [n, m, d] = signals;
  for (const Episode& episode : episodes) {
    for (Index t = 0; t < episode.outputs.rows(); ++t) {
      auto sample = AppendSample(t);
      sample.head(n) = episode.outputs.row(t);
      if (t == episode.actions.rows()) break;
      sample.segment(n, m) = episode.actions.row(t);
      if (d > 0) sample.tail(d) = episode.disturbances.row(t);
    }
  }
}

Eigen::Map<Vector> SampleSeries::AppendSample(Index available_lag_count) {
  available_lag_counts_.push_back(available_lag_count);
  samples_.resize(samples_.size() + sample_size_);
  return {&samples_[samples_.size() - sample_size_], sample_size_};
}

Index SampleSeries::CountRegressionRows(int lag_count) const {
  Index row_count = 0;
  for (Index t = 0; t < size(); ++t) row_count += GetAvailableLagCount(t) >= lag_count;
  return row_count;
}

void SampleSeries::GetRegressionRow(Index t, int lag_count, Vector& row) const {
  row.resize(CountRegressors(signals_, lag_count) + signals_.output_count);
  row[0] = 1;
  double* destination = row.data() + 1;
  for (int lag = 1; lag <= lag_count; ++lag) {
    destination = std::copy_n(&samples_[(t - lag) * sample_size_], sample_size_, destination);
  }
  std::copy_n(&samples_[t * sample_size_], signals_.output_count, destination);
}

void SampleSeries::PredictOutputs(Index t, const Matrix& coefficients, Vector& row,
                                  Vector& prediction) const {
  GetRegressionRow(t, CountLags(signals_, coefficients), row);
  prediction = coefficients.transpose().lazyProduct(row.head(coefficients.rows()));
}

bool SampleSeries::EndsWithState(const Vector& state, int lag_count) const {
  if (size() == 0 || GetAvailableLagCount(size() - 1) + 1 < lag_count) return false;
  const StateLayout layout = StateLayout::CreateForLags(signals_, lag_count);
  for (int lag = 0; lag < lag_count; ++lag) {
    const auto outputs = state.segment(layout.GetOutputIndex(lag), signals_.output_count);
    if (GetOutputs(size() - 1 - lag) != outputs) return false;
  }
  return true;
}

void SampleSeries::StartEpisode(const Vector& state, int lag_count) {
  const std::vector<Index> stage_indices =
      GetRegressorIndices(StateLayout::CreateForLags(signals_, lag_count));
  for (int lag = lag_count - 1; lag >= 0; --lag) {
    auto sample = AppendSample(lag_count - 1 - lag);
    // The inputs of the newest sample are not part of the state.
    const Index known_count = lag > 0 ? sample_size_ : signals_.output_count;
    for (Index i = 0; i < known_count; ++i) {
      sample[i] = state[stage_indices[lag * sample_size_ + i]];
    }
  }
}

void SampleSeries::AppendTransition(const Transition& transition) {
  const auto [n, m, d] = signals_;
  double* inputs = samples_.data() + samples_.size() - sample_size_ + n;
  inputs = std::copy_n(transition.action.data(), m, inputs);
  std::copy_n(transition.disturbances.data(), d, inputs);
  AppendSample(available_lag_counts_.back() + 1).head(n) = transition.next_state.head(n);
}

bool SampleSeries::IsRepeatedTransition(const Transition& transition) const {
  const auto [n, m, d] = signals_;
  if (size() < 2 || transition.next_state.head(n) != GetOutputs(size() - 1)) return false;
  const double* inputs = &samples_[(size() - 2) * sample_size_ + n];
  return std::equal(inputs, inputs + m, transition.action.data()) &&
         std::equal(inputs + m, inputs + m + d, transition.disturbances.data());
}

void SampleSeries::MarkDiscontinuity(Index t) {
  // No model has more than kMaxLagCount lags, so later samples need no update.
  const Index end = std::min(size(), t + kMaxLagCount + 1);
  for (Index later = t; later < end; ++later) {
    available_lag_counts_[later] = std::min(available_lag_counts_[later], later - t);
  }
}

SampleSeries SampleSeries::CopyRange(Index begin, Index end) const {
  begin = std::max<Index>(begin, 0);
  SampleSeries copy(signals_);
  copy.samples_.assign(samples_.begin() + begin * sample_size_,
                       samples_.begin() + end * sample_size_);
  copy.available_lag_counts_.assign(available_lag_counts_.begin() + begin,
                                    available_lag_counts_.begin() + end);
  return copy;
}

void SampleSeries::SerializeState(const std::string& key_prefix, Archive& archive) {
  Vector samples = Eigen::Map<Vector>(samples_.data(), size() * sample_size_);
  Vector lag_counts(size());
  std::ranges::copy(available_lag_counts_, lag_counts.data());
  archive.SerializeField(key_prefix + ".samples", samples);
  archive.SerializeField(key_prefix + ".depths", lag_counts);
  samples_.assign(samples.data(), samples.data() + samples.size());
  available_lag_counts_.assign(lag_counts.data(), lag_counts.data() + lag_counts.size());
}

}  // namespace fpd::control
