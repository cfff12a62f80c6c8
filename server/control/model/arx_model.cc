#include "server/control/model/arx_model.h"

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {

std::vector<Index> GetRegressorIndices(const StateLayout& layout) {
  std::vector<Index> indices;
  indices.reserve(layout.stage_size());
  const auto append_range = [&](Index first, Index count) {
    for (Index i = 0; i < count; ++i) indices.push_back(first + i);
  };
  for (int lag = 0; lag < layout.output_lag_count; ++lag) {
    append_range(layout.GetOutputIndex(lag), layout.signals.output_count);
    append_range(layout.GetActionIndex(lag), layout.signals.action_count);
    append_range(layout.GetDisturbanceIndex(lag), layout.signals.disturbance_count);
  }
  return indices;
}

LinearModel ConvertArxToStateSpace(const SignalDimensions& signals, const Matrix& coefficients,
                                   const Matrix& noise_covariance) {
  const StateLayout layout = CreateArxStateLayout(signals, coefficients);
  Matrix jacobian(signals.output_count, layout.stage_size());
  for (Index regressor = 1; const Index stage_index : GetRegressorIndices(layout)) {
    jacobian.col(stage_index) = coefficients.row(regressor++);
  }
  LinearModel model = BuildLinearModel(layout, jacobian, coefficients.row(0).transpose());
  model.noise.topLeftCorner(signals.output_count, signals.output_count) = noise_covariance;
  return model;
}

// Each output in a window of L samples is linear in the state x at the window's start and in the
// input regressors φ:  y(j) = O(j) x + T(j) φ,  with observability matrix O and Toeplitz matrix T.
// If G solves G O = O(L), the next output is  G y + (T(L) - G T) φ.
ArxModel ConvertStateSpaceToArx(const SignalDimensions& signals, const LinearModel& model,
                                int lag_count) {
  const auto [n, m, d] = signals;
  const Index sample_size = GetSampleSize(signals);
  const Index state_size = model.A.rows();
  const Index regressor_count = CountRegressors(signals, lag_count);

  // Both are linear maps of (x, φ). The window has its newest output first.
  Matrix state = Matrix::Identity(state_size, state_size + regressor_count);
  Matrix window(lag_count * n, state_size + regressor_count);
  for (int lag = lag_count - 1; lag >= 0; --lag) {
    window.middleRows(lag * n, n) = Multiply(model.C, state);
    state = Multiply(model.A, state);
    state.col(state_size) += model.constant;
    state.middleCols(state_size + 1 + lag * sample_size + n, m) += model.B;
    state.middleCols(state_size + 1 + lag * sample_size + n + m, d) += model.E;
  }
  Matrix next_output = Multiply(model.C, state);

  // Column equilibration makes the solution independent of the state's units.
  for (Index i = 0; i < state_size; ++i) {
    const double norm = window.col(i).norm() + next_output.col(i).norm();
    if (norm == 0) continue;
    window.col(i) /= norm;
    next_output.col(i) /= norm;
  }
  const Matrix G = SolveLeastSquares(window.leftCols(state_size).transpose(),
                                     next_output.leftCols(state_size).transpose());
  const Matrix remainder = next_output - Multiply(G.transpose(), window);
  ArxModel arx{.coefficients = remainder.rightCols(regressor_count).transpose(),
               .is_exact = remainder.leftCols(state_size).norm() < 1e-8};
  for (int lag = 0; lag < lag_count; ++lag) {
    arx.coefficients.middleRows(1 + lag * sample_size, n) = G.middleRows(lag * n, n);
  }
  return arx;
}

}  // namespace fpd::control
