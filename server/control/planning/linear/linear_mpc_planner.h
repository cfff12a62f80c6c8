// Linear MPC: the LQR rule with a steady-state target and setpoint preview, and a constrained QP
// when that rule would violate a limit.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>

#include "server/control/planning/linear/lqr_solution.h"
#include "server/control/planning/planner.h"

namespace fpd::control {

// Solves an LqrProblem. A caller may supply one that shares solutions between planners.
using LqrSolver = std::function<absl::StatusOr<std::shared_ptr<const LqrSolution>>(LqrProblem)>;

// The policy depends only on the problem and the context, so there is no state to serialize.
class LinearMpcPlanner final : public Planner {
 public:
  // An empty `solver` means SolveLqr.
  explicit LinearMpcPlanner(LqrSolver solver = nullptr);
  LinearMpcPlanner(LinearMpcPlanner&&) noexcept;
  LinearMpcPlanner& operator=(LinearMpcPlanner&&) noexcept;
  ~LinearMpcPlanner() override;

  // Requires linear dynamics, and approximates the cost at zero disturbances. It takes one Riccati
  // solution, and so may be called at every step.
  absl::Status SetProblem(const ControlProblem& problem) override;
  // The same for a problem that the caller has linearized.
  absl::Status SetLqrProblem(LqrProblem problem, const ConstraintList& constraints = {});

  // Always succeeds. Where limits are active, the mean is the first action of the constrained plan
  // and the rule stays the unconstrained one. It ignores ActionLimits::choices. A long plan
  // imposes the limits only at its knots (see CondensedQp).
  bool ComputePolicy(const DecisionContext& context, Policy& policy) override;

  // The methods below require a problem.
  bool has_problem() const { return design_ != nullptr; }
  const LqrSolution& solution() const;
  const LinearModel& model() const { return solution().problem.model; }
  const Matrix& gain() const { return solution().GetStage(0).gain; }

  // Returns the state to which the rule of the latest policy converges, after any preview.
  Vector ComputeEquilibriumState() const;

 private:
  struct Design;

  LqrSolver solver_;
  std::unique_ptr<Design> design_;
};

}  // namespace fpd::control
