#include "server/control/estimation/lag_state_estimator.h"

#include <algorithm>

namespace fpd::control {
namespace {

class LagStateEstimator final : public StateEstimator {
 public:
  LagStateEstimator(const SignalDimensions& signals, int lag_count)
      : layout_(StateLayout::CreateForLags(signals, lag_count)),
        samples_(
            Matrix::Zero(signals.output_count + signals.action_count + signals.disturbance_count,
                         std::max(lag_count, kMaxLagCount))) {}

  void ResetEstimate(const Measurement& measurement) override {
    AppendSample(measurement);
    const Vector newest = samples_.col(newest_column_);
    samples_.colwise() = newest;
    AssembleState();
  }

  void UpdateEstimate(const Measurement& measurement) override {
    AppendSample(measurement);
    AssembleState();
  }

  const Vector& GetEstimate() const override { return state_; }
  const StateLayout& GetStateLayout() const override { return layout_; }

  void SetLagCount(int lag_count) override {
    layout_ = StateLayout::CreateForLags(layout_.signals,
                                         std::min(lag_count, static_cast<int>(samples_.cols())));
    AssembleState();
  }

  void SerializeState(Archive& archive) override {
    int lag_count = layout_.output_lag_count;
    archive.SerializeField("observer.window", samples_);
    archive.SerializeField("observer.newest", newest_column_);
    archive.SerializeField("observer.lags", lag_count);
    SetLagCount(lag_count);
  }

 private:
  void AppendSample(const Measurement& measurement) {
    const auto [output_count, action_count, disturbance_count] = layout_.signals;
    newest_column_ = (newest_column_ + 1) % samples_.cols();
    auto sample = samples_.col(newest_column_);
    sample.head(output_count) = measurement.imputed_outputs;
    sample.segment(output_count, action_count) = measurement.applied_action;
    sample.tail(disturbance_count) = measurement.disturbances;
  }

  void AssembleState() {
    const auto [output_count, action_count, disturbance_count] = layout_.signals;
    const auto get_sample = [&](int lag) {
      return samples_.col((newest_column_ + samples_.cols() - lag) % samples_.cols());
    };
    state_.resize(layout_.state_size());
    state_.segment(layout_.GetOutputIndex(0), output_count) = get_sample(0).head(output_count);
    for (int lag = 1; lag < layout_.output_lag_count; ++lag) {
      const auto sample = get_sample(lag);
      state_.segment(layout_.GetOutputIndex(lag), output_count) = sample.head(output_count);
      state_.segment(layout_.GetActionIndex(lag), action_count) =
          get_sample(lag - 1).segment(output_count, action_count);
      state_.segment(layout_.GetDisturbanceIndex(lag), disturbance_count) =
          sample.tail(disturbance_count);
    }
  }

  StateLayout layout_;
  Matrix samples_;  // A ring buffer. The column for step t holds (y(t), a(t-1), d(t)).
  Index newest_column_ = 0;
  Vector state_;
};

}  // namespace

std::unique_ptr<StateEstimator> CreateLagStateEstimator(const SignalDimensions& signals,
                                                        int lag_count) {
  return std::make_unique<LagStateEstimator>(signals, lag_count);
}

}  // namespace fpd::control
