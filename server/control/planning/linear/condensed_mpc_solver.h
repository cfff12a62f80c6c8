// Constrained LQR (Scokaert and Rawlings, 1998): the control horizon is doubled until the
// unconstrained policy satisfies the limits from its end on.
#pragma once

#include <optional>
#include <vector>

#include "server/control/math/dual_active_set_solver.h"
#include "server/control/planning/linear/condensed_qp.h"
#include "server/control/planning/linear/lqr_solution.h"
#include "server/control/problem/constraint.h"

namespace fpd::control {

struct MpcInput {
  const LqrSolution& solution;
  const Vector& state;
  const Vector& affine_term;      // w in x' = A x + B a + w.
  const Matrix& offsets;          // Of the LQR policy, one column per step; the last one persists.
  const Vector& previous_action;  // Empty before the first action.
  const HorizonLimits& limits;
};

// An object serves one LqrSolution. It caches matrices that derive from it, but no past plans.
class CondensedMpcSolver {
 public:
  // On entry `action` is the unconstrained action. If the unconstrained policy would violate a
  // limit at any step, it is replaced by the first action of the optimal constrained plan, which is
  // feasible up to round-off.
  void ConstrainAction(const MpcInput& input, Vector& action);

 private:
  const CondensedQp& GetCondensedQp(const LqrSolution& solution, int level);
  bool SolveQp(const MpcInput& input, const CondensedQp& qp);
  void BuildBounds(const MpcInput& input, const CondensedQp& qp);
  Index FindRequiredHorizon(const MpcInput& input, Index first_step);
  Index FindLastViolation(const ActionLimits& limits, Index begin, Index end) const;
  Index SimulateLqrPolicy(const MpcInput& input, Index first_step);

  std::vector<std::optional<CondensedQp>> qps_;  // For horizons of 8, 16, 32, ... steps.
  double open_loop_growth_ = 1;                  // The spectral radius of A, but at least 1.
  Matrix action_response_;  // Maps the state's deviation from equilibrium to the future actions'.

  // Temporary storage, so that a step does not allocate.
  DualActiveSetSolver qp_solver_;
  std::vector<LinearBound> bounds_;
  Vector state_;
  Vector next_state_;
  Vector initial_condition_;  // (state, affine term)
  Vector previous_action_;
  Vector equilibrium_action_;
  Vector plan_;
  Vector gradient_;
  std::vector<double> action_sequence_;  // One value per step and action.
};

}  // namespace fpd::control
