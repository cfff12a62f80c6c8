// A ControlProblem bound to the setpoints, disturbances and limits of one decision. iLQR and value
// iteration both simulate through it.
#pragma once

#include <memory>
#include <vector>

#include "server/control/planning/nonlinear/equilibrium_regulator.h"
#include "server/control/planning/planner.h"

namespace fpd::control {

// The maximum number of steps of a nonlinear plan, and so of the preview that it uses.
inline constexpr int kMaxPlanLength = 300;

// Returns the setpoint of the steady-state target: the last one that a plan can see.
Eigen::Map<const Vector> GetTargetSetpoint(const DecisionContext& context);

// Not thread-safe.
class ProblemInstance {
 public:
  // `problem` must have a region, and no hidden states. `equilibrium_guess` may be empty.
  explicit ProblemInstance(ControlProblem problem, Vector equilibrium_guess = {});
  ProblemInstance(const ProblemInstance&) = delete;
  ProblemInstance& operator=(const ProblemInstance&) = delete;

  // Sets the limits and solves for the target. Returns false if there is no regulator.
  bool UpdateTarget(const DecisionContext& context);
  // Does the same, and then sets the cost's reference at each step. SimulateStep requires this.
  bool PrepareDecision(const DecisionContext& context);

  // Simulates the stage vector `stage` at `step` steps from now, and writes the next state and the
  // unchanged disturbances to `next_stage`. Returns the stage cost less that of the equilibrium.
  double SimulateStep(Index step, const double* stage, double* next_stage);
  // Of the latest simulated step.
  const RowMatrix& dynamics_jacobian() const { return dynamics_workspace_->jacobian; }
  const Vector& residuals() const { return cost_workspace_->residuals; }

  void LinearizeDynamics(const Vector& stage, LinearModel& model) {
    problem_.dynamics->LinearizeDynamics(stage, *dynamics_workspace_, model);
  }
  // Returns a workspace with the cost's Jacobians at a simulated step.
  const Cost::Workspace& LinearizeCost(const double* stage, const double* next_stage);

  const ControlProblem& problem() const { return problem_; }
  const StateLayout& layout() const { return layout_; }
  const std::vector<Index>& shift_sources() const { return shift_sources_; }
  const OperatingRegion& region() const { return *problem_.region; }
  const EquilibriumRegulator& regulator() const { return regulator_; }
  EquilibriumRegulator& regulator() { return regulator_; }
  const TargetParameters& target_parameters() const { return target_parameters_; }
  // Valid as long as the latest context.
  const HorizonLimits& limits() const { return limits_; }
  HorizonLimits& limits() { return limits_; }
  Index preview_length() const { return references_.cols() - 1; }

 private:
  const ControlProblem problem_;
  const StateLayout layout_;
  const Index stage_size_;
  const std::vector<Index> shift_sources_;
  const std::unique_ptr<Dynamics::Workspace> dynamics_workspace_;
  const std::unique_ptr<Cost::Workspace> cost_workspace_;
  EquilibriumRegulator regulator_;
  TargetParameters target_parameters_;
  HorizonLimits limits_;
  Matrix references_;  // One column per step; the last one persists.
};

}  // namespace fpd::control
