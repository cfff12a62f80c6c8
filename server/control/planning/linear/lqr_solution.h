// Unconstrained FPD on a linear model: the LQR gains, their covariances and their offsets.
#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "server/control/math/riccati.h"
#include "server/control/model/linear_model.h"
#include "server/control/problem/cost.h"
#include "server/control/problem/divergence.h"

namespace fpd::control {

struct LqrProblem {
  LinearModel model;
  QuadraticCost cost;
  std::optional<int> horizon;  // Absent for an infinite horizon.

  bool operator==(const LqrProblem& other) const = default;
};

// action ~ N(offset * exogenous_input - gain * state, covariance). The exogenous input is
// (w, r, 1, ā): the affine term of x' = A x + B a + w, the setpoint, one, and the action mean.
struct StagePolicy {
  Matrix gain;
  Matrix covariance;
  Matrix offset;
};

struct LqrSolution {
  bool is_stationary() const { return !problem.horizon; }
  Index stage_count() const { return std::ssize(stages); }
  const StagePolicy& GetStage(Index step) const {
    return stages[std::min(step, stage_count() - 1)];
  }

  LqrProblem problem;
  Divergence divergence;            // From the problem's ideal.
  std::vector<StagePolicy> stages;  // One per step of the horizon, or the stationary one alone.
  Matrix value_hessian;             // Reaching x at the next step costs ½ x'value_hessian x in all.
  Matrix closed_loop;               // A - B gain, for the first stage.
  Matrix closed_loop_dc_gain;       // (I - closed_loop)⁻¹
};

absl::StatusOr<LqrSolution> SolveLqr(LqrProblem problem);

// Returns the quadratic part of `divergence`, in the state and the action of `model`.
QuadraticStageCost ExpandDivergence(const LinearModel& model, const Divergence& divergence);

// Returns the changes in the offsets of the first T steps, one per column, that result from the
// given changes in the first T + 1 setpoints and the first T action means.
Matrix ComputeOffsetChanges(const LqrSolution& solution, const Matrix& setpoint_changes,
                            const Matrix& action_mean_changes);

}  // namespace fpd::control
