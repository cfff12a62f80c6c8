// The iterative linear-quadratic regulator (iLQR): local optimization of one trajectory by
// alternating backward passes and forward rollouts.
#pragma once

#include <absl/functional/function_ref.h>

#include "server/control/planning/nonlinear/ilqr_backward_pass.h"
#include "server/control/planning/nonlinear/problem_instance.h"
#include "server/control/planning/nonlinear/terminal_condition.h"
#include "server/control/planning/nonlinear/trajectory.h"

namespace fpd::control {

// The minimum number of steps of an infinite-horizon plan.
inline constexpr Index kMinPlanLength = 3;

class IlqrSolver {
 public:
  // A rollout ends after `max` steps, or in the terminal set after at least `min`.
  struct LengthRange {
    Index min = 0;
    Index max = 0;
  };
  // Writes the action part of `stage` at a step. `previous_action` is null if there is none.
  using ActionFunction =
      absl::FunctionRef<void(Index step, const double* previous_action, double* stage)>;

  // Sets the initial state of the calls below. `instance` must be prepared for `context`.
  void BeginDecision(ProblemInstance& instance, const DecisionContext& context);

  // Simulates `compute_action` within the limits. The rollout is abandoned, with an infinite cost,
  // once its cost is certain to exceed `max_cost`.
  void RollOut(ActionFunction compute_action, LengthRange lengths, double max_cost,
               Trajectory& trajectory);
  // Turns the previous decision's `policy` into a warm start, by rolling it out from its step 1.
  void ShiftPolicy(TrajectoryPolicy& policy);
  // Improves policy.trajectory, unless its cost is infinite, and sets the policy around it.
  void OptimizePolicy(int max_iterations, TrajectoryPolicy& policy);

  // Whether further iterations and candidates must wait for a later decision.
  bool IsBudgetExhausted() const { return simulated_step_count_ > kMaxSimulatedStepCount; }
  bool is_rate_limited() const { return is_rate_limited_; }
  // Of a complete plan.
  LengthRange lengths() const { return lengths_; }
  TerminalSet& terminal_set() { return terminal_set_; }

 private:
  static constexpr Index kMaxSimulatedStepCount = 4000;

  void ApplyPolicy(const TrajectoryPolicy& policy, Index step, double step_size,
                   const double* previous_action, double* stage) const;
  void RollOutPolicy(Index first_step, LengthRange lengths, TrajectoryPolicy& policy);
  void RunIterations(int max_iterations, TrajectoryPolicy& policy);

  TerminalSet terminal_set_;

  // Of the present decision.
  ProblemInstance* instance_ = nullptr;
  Vector initial_augmented_state_;  // (state, disturbances)
  Vector previous_action_;
  bool is_rate_limited_ = false;
  LengthRange lengths_;
  Index simulated_step_count_ = 0;

  // Temporary storage.
  Trajectory trial_;
  IlqrBackwardPass backward_pass_;
};

}  // namespace fpd::control
