#include "server/control/model/known_model.h"

#include <utility>

#include "proto/support/status.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {

// The exponential of [A B E constant; 0] holds all four discrete-time matrices (Van Loan, 1978).
absl::StatusOr<LinearModel> DiscretizeModel(const KnownModel& known) {
  LinearModel model = known.equations;
  if (!known.continuous_sample_time) return model;
  const Index n = model.A.rows();
  const Index m = model.B.cols();
  const Index size = n + m + model.E.cols() + 1;
  Matrix generator = Matrix::Zero(size, size);
  generator.topRows(n) << model.A, model.B, model.E, model.constant;
  const Matrix transition =
      ComputeMatrixExponential(generator * *known.continuous_sample_time).topRows(n);
  if (!transition.allFinite()) {
    return MakeInvalidArgumentError(
        "environment.model: the discretized model overflows at sample_time = {}",
        *known.continuous_sample_time);
  }
  model.A = transition.leftCols(n);
  model.B = transition.middleCols(n, m);
  model.E = transition.middleCols(n + m, model.E.cols());
  model.constant = transition.rightCols(1);
  return model;
}

absl::StatusOr<LinearDynamics> BuildDelayAugmentedModel(const KnownModel& known) {
  FPD_ASSIGN_OR_RETURN(LinearModel plant, DiscretizeModel(known));
  const Index n = plant.A.rows();
  const SignalDimensions signals{plant.C.rows(), plant.B.cols(), plant.E.cols()};
  const StateLayout layout =
      StateLayout::CreateForDelay(signals, known.has_hidden_state ? n : 0, known.delay);

  Matrix jacobian = Matrix::Zero(n, layout.stage_size());
  jacobian.leftCols(n) = plant.A;
  jacobian.middleCols(layout.GetDisturbanceIndex(0), plant.E.cols()) = plant.E;
  jacobian.middleCols(layout.GetActionIndex(known.delay), plant.B.cols()) = plant.B;
  LinearModel model = BuildLinearModel(layout, jacobian, plant.constant);
  model.C.setZero();
  model.C.leftCols(n) = plant.C;
  model.noise.topLeftCorner(n, n) = plant.noise;
  model.state_names = std::move(plant.state_names);
  return LinearDynamics(layout, std::move(model));
}

}  // namespace fpd::control
