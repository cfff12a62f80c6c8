// Nonlinear MPC by iLQR, from several initial guesses.
//
// The candidates are the previous step's plan (a warm start), the greedy policy of an
// ActionValueTable, and the equilibrium regulator. Each is rolled out until it reaches the terminal
// set, and the best are optimized. Near the equilibrium a plan has few steps and its rule is LQR's.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "server/control/planning/nonlinear/action_value_table.h"
#include "server/control/planning/nonlinear/ilqr_solver.h"
#include "server/control/planning/nonlinear/problem_instance.h"
#include "server/control/planning/nonlinear/trajectory.h"
#include "server/control/planning/planner.h"

namespace fpd::control {

class MultiStartIlqrPlanner final : public Planner {
 public:
  // Requires problem.region, and dynamics without hidden states. The previous plan and equilibrium
  // stay as warm starts, so this suits a refitted model; call Reset first for another cost.
  absl::Status SetProblem(const ControlProblem& problem) override;
  // Discards the problem and the warm starts.
  void Reset();

  // The table may be null.
  void SetValueTable(std::shared_ptr<const ActionValueTable> table) {
    value_table_ = std::move(table);
  }
  // If the equilibrium is open-loop unstable, all steps but the first leave this fraction of the
  // distance from the equilibrium action to each limit unused.
  void SetConstraintBackoff(double fraction) { backoff_fraction_ = fraction; }

  // Also sets the probabilities of a finite action set. The plan treats the actions as continuous.
  bool ComputePolicy(const DecisionContext& context, Policy& policy) override;

  // Requires a problem.
  ProblemInstance& instance() { return *instance_; }
  // The latest plan.
  const Trajectory& trajectory() const { return best_.trajectory; }

 private:
  // A constant action for the first steps of a candidate.
  struct ActionPrefix {
    const double* action = nullptr;
    Index step_count = 0;
  };

  void BeginDecision(const DecisionContext& context);
  bool CanWarmStart(const DecisionContext& context) const;
  bool TryCandidate(const ActionValueTable* table, ActionPrefix prefix, bool is_cold_start);
  void SelectBestCandidate(bool is_cold_start);
  bool WritePolicy(const DecisionContext& context, Policy& policy);
  void WriteChoiceProbabilities(const DecisionContext& context, Policy& policy);

  std::optional<ProblemInstance> instance_;
  IlqrSolver solver_;
  std::shared_ptr<const ActionValueTable> value_table_;
  double backoff_fraction_ = 0;

  // Kept between decisions.
  TrajectoryPolicy best_;
  int64_t previous_step_ = 0;
  Vector previous_equilibrium_;
  Index tried_prefix_count_ = 0;
  int64_t next_search_step_ = 0;  // When other candidates are next tried.
  int64_t search_interval_ = 0;

  // Temporary storage.
  TrajectoryPolicy candidate_;
  ActionValueTable::Workspace table_workspace_;
};

}  // namespace fpd::control
