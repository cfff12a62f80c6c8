#include "server/control/estimation/model_state_estimator.h"

#include <optional>
#include <utility>

#include "proto/support/status.h"
#include "server/control/estimation/kalman_filter.h"
#include "server/control/math/dense.h"

namespace fpd::control {
namespace {

Matrix PadWithZeros(const Matrix& top_left, Index rows, Index columns) {
  Matrix padded = Matrix::Zero(rows, columns);
  padded.topLeftCorner(top_left.rows(), top_left.cols()) = top_left;
  return padded;
}

class ModelStateEstimator final : public StateEstimator {
 public:
  ModelStateEstimator(const StateLayout& layout, std::optional<KalmanFilter> filter)
      : layout_(layout), filter_(std::move(filter)) {}

  void ResetEstimate(const Measurement& measurement) override {
    state_.resize(layout_.state_size());
    state_.head(layout_.plant_state_size()) =
        filter_ ? filter_->InitializeState(measurement) : measurement.imputed_outputs;
    for (int lag = 1; lag <= layout_.action_lag_count; ++lag) {
      state_.segment(layout_.GetActionIndex(lag), layout_.signals.action_count) =
          measurement.applied_action;
    }
  }

  // The prediction has already shifted the delayed actions.
  void UpdateEstimate(const Measurement& measurement) override {
    state_ = measurement.predicted_state;
    auto plant_state = state_.head(layout_.plant_state_size());
    if (filter_) {
      filter_->CorrectState(measurement.outputs, plant_state);
    } else {
      plant_state = measurement.imputed_outputs;
    }
  }

  const Vector& GetEstimate() const override { return state_; }
  const StateLayout& GetStateLayout() const override { return layout_; }

  Matrix GetErrorCovariance() const override {
    if (!filter_) return {};
    return PadWithZeros(filter_->error_covariance(), layout_.state_size(), layout_.state_size());
  }

  double GetConvergenceRate() const override { return filter_ ? filter_->convergence_rate() : 1; }

  // next state = (I - K C) (A x + B a + E d + constant) + K y, for the Kalman gain K.
  Matrix ComputeFilterMatrix(const LinearModel& model) const override {
    if (!filter_) return {};
    const Index n = model.A.rows();
    const Matrix gain = PadWithZeros(filter_->gain(), n, model.C.rows());
    const Matrix prediction_weight = Matrix::Identity(n, n) - Multiply(gain, model.C);
    Matrix filter(n, n + model.B.cols() + gain.cols() + model.E.cols() + 1);
    filter << Multiply(prediction_weight, model.A), Multiply(prediction_weight, model.B), gain,
        Multiply(prediction_weight, model.E), Multiply(prediction_weight, model.constant);
    return filter;
  }

  void ComputeStateBias(const Vector& innovation, Vector& bias) const override {
    if (!filter_) return StateEstimator::ComputeStateBias(innovation, bias);
    bias.setZero(layout_.state_size());
    AddProduct(bias.head(layout_.plant_state_size()), filter_->innovation_to_bias_gain(),
               innovation);
  }

  void SerializeState(Archive& archive) override {
    archive.SerializeField("observer.state", state_);
    if (filter_) filter_->SerializeState(archive);
  }

 private:
  StateLayout layout_;
  std::optional<KalmanFilter> filter_;  // Absent if the plant's state is measured.
  Vector state_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<StateEstimator>> CreateModelStateEstimator(const KnownModel& known) {
  const LinearModel& equations = known.equations;
  const StateLayout layout =
      StateLayout::CreateForDelay({equations.C.rows(), equations.B.cols(), equations.E.cols()},
                                  known.has_hidden_state ? equations.A.rows() : 0, known.delay);
  std::optional<KalmanFilter> filter;
  if (known.has_hidden_state) {
    FPD_ASSIGN_OR_RETURN(LinearModel plant, DiscretizeModel(known));
    FPD_ASSIGN_OR_RETURN(filter, KalmanFilter::Create(std::move(plant), known.measurement_noise));
  }
  return std::make_unique<ModelStateEstimator>(layout, std::move(filter));
}

}  // namespace fpd::control
