// ARX (autoregressive with exogenous inputs) models, and their conversion to and from state space.
//
// A sample is s(t) = (y(t), a(t), d(t)): the outputs, the action applied after them, and the
// disturbances. With L lags, the model is
//
//   y(t) = Θ'φ(t) + noise,    φ(t) = (1, s(t-1), ..., s(t-L)).
//
// The coefficient matrix Θ has one row per regressor and one column per output. The regressors of a
// model with fewer lags are a prefix of φ.
#pragma once

#include <vector>

#include "server/control/math/types.h"
#include "server/control/model/linear_model.h"
#include "server/control/model/state_layout.h"

namespace fpd::control {

inline Index GetSampleSize(const SignalDimensions& signals) {
  return signals.output_count + signals.action_count + signals.disturbance_count;
}

inline Index CountRegressors(const SignalDimensions& signals, int lag_count) {
  return 1 + lag_count * GetSampleSize(signals);
}

inline int CountLags(const SignalDimensions& signals, const Matrix& coefficients) {
  return static_cast<int>(coefficients.rows() / GetSampleSize(signals));
}

// Returns the layout of the non-minimal state of the model with these `coefficients`.
inline StateLayout CreateArxStateLayout(const SignalDimensions& signals,
                                        const Matrix& coefficients) {
  return StateLayout::CreateForLags(signals, CountLags(signals, coefficients));
}

// Returns the index in the stage vector of each regressor after the constant. `layout` must come
// from StateLayout::CreateForLags.
std::vector<Index> GetRegressorIndices(const StateLayout& layout);

// Returns the state-space realization on the state of CreateArxStateLayout.
LinearModel ConvertArxToStateSpace(const SignalDimensions& signals, const Matrix& coefficients,
                                   const Matrix& noise_covariance);

struct ArxModel {
  Matrix coefficients;
  bool is_exact = false;  // Without noise, it reproduces the state-space model's outputs.
};

// Returns the ARX model that predicts the outputs of `model` from `lag_count` earlier samples.
ArxModel ConvertStateSpaceToArx(const SignalDimensions& signals, const LinearModel& model,
                                int lag_count);

}  // namespace fpd::control
