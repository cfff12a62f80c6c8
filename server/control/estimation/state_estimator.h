// The interface that turns measurements into the Markov state on which a strategy plans.
#pragma once

#include <algorithm>

#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/model/linear_model.h"
#include "server/control/model/state_layout.h"

namespace fpd::control {

// The data available to an estimator at one step.
struct Measurement {
  const Vector& outputs;          // NaN for a missing one.
  const Vector& imputed_outputs;  // The same, with an estimate in place of each missing one.
  const Vector& disturbances;
  const Vector& applied_action;   // Since the previous step; zero if there was none.
  const Vector& predicted_state;  // By the strategy's model; empty if it has none.
};

// The caller does the time update (Measurement::predicted_state), because it owns the model and the
// disturbance estimate. An estimator does the measurement update.
class StateEstimator : public Serializable {
 public:
  // Starts an episode, assuming that the plant was in equilibrium under the applied action.
  virtual void ResetEstimate(const Measurement& measurement) = 0;
  // Advances the estimate by one step.
  virtual void UpdateEstimate(const Measurement& measurement) = 0;

  // The state, arranged as GetStateLayout(). It may be empty before the first ResetEstimate.
  virtual const Vector& GetEstimate() const = 0;
  virtual const StateLayout& GetStateLayout() const = 0;

  // The number of consecutive measurements that make up one state.
  int lag_count() const { return std::max(GetStateLayout().output_lag_count, 1); }
  // Has no effect on an estimator whose layout is fixed.
  virtual void SetLagCount(int /*lag_count*/) {}

  // The steady-state covariance of the estimation error; empty if the state is measured.
  virtual Matrix GetErrorCovariance() const { return {}; }

  // The fraction of the estimation error that one step removes, for the slowest mode.
  virtual double GetConvergenceRate() const { return 1; }

  // Returns the steady-state filter for predictions by `model`, as the matrix F in
  //
  //   next state = F (state, applied action, next outputs, disturbances, 1),
  //
  // or an empty matrix if the state is measured.
  virtual Matrix ComputeFilterMatrix(const LinearModel& /*model*/) const { return {}; }

  // Sets `bias` to the constant offset of the next state that explains a constant `innovation`.
  virtual void ComputeStateBias(const Vector& innovation, Vector& bias) const {
    const StateLayout& layout = GetStateLayout();
    bias.setZero(layout.state_size());
    bias.segment(layout.GetOutputIndex(0), innovation.size()) = innovation;
  }
};

}  // namespace fpd::control
