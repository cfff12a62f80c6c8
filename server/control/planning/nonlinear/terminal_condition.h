// When an infinite-horizon rollout may end, because the regulator's value function is accurate
// enough to replace the rest of it.
#pragma once

#include "server/control/planning/nonlinear/problem_instance.h"
#include "server/control/planning/nonlinear/trajectory.h"

namespace fpd::control {

// The neighborhood of the equilibrium in which trajectories have confirmed that value function: the
// intersection of a ball and a sublevel set.
struct TerminalSet {
  // Grows the set backward along `trajectory`, while its cost-to-go matches the value function.
  void ExpandAlongTrajectory(const ProblemInstance& instance, const Trajectory& trajectory);
  // Called at each step, so that the set is eventually validated again.
  void ApplyDecay();

  double max_distance = 0;  // Standardized.
  double max_value = 0;     // Of the value function's quadratic part.
};

// Accumulates the cost of one rollout, and tests its states for termination.
//
// The costs are rotated, as in economic MPC: the change in the value function's linear part is
// added to each. They are then zero at the equilibrium and positive around it.
class TerminalCondition {
 public:
  TerminalCondition(const ProblemInstance& instance, const TerminalSet& terminal_set,
                    const double* initial_state)
      : instance_(instance),
        terminal_set_(terminal_set),
        linear_value_(instance.regulator().EvaluateLinearValue(initial_state)) {}

  void AddStep(double stage_cost, const double* next_state);
  bool IsSatisfied(const double* state) const;

  double total_cost() const { return total_cost_; }
  double last_cost() const { return last_cost_; }

 private:
  const ProblemInstance& instance_;
  const TerminalSet& terminal_set_;
  double linear_value_;
  double last_cost_ = 0;
  double max_cost_ = 0;
  double total_cost_ = 0;
};

}  // namespace fpd::control
