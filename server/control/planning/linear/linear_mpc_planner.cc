#include "server/control/planning/linear/linear_mpc_planner.h"

#include <algorithm>
#include <utility>

#include "proto/support/status.h"
#include "server/control/math/dense.h"
#include "server/control/planning/linear/condensed_mpc_solver.h"
#include "server/control/planning/linear/horizon_check.h"
#include "server/control/planning/linear/steady_state_target_solver.h"

namespace fpd::control {
namespace {

absl::StatusOr<std::shared_ptr<const LqrSolution>> SolveUnsharedLqr(LqrProblem problem) {
  FPD_ASSIGN_OR_RETURN(LqrSolution solution, SolveLqr(std::move(problem)));
  return std::make_shared<const LqrSolution>(std::move(solution));
}

// Whether the setpoint is still changing at the end of the preview.
bool IsPreviewEndTransient(const DecisionContext& context) {
  const RowMatrix& preview = context.preview;
  const Index rows = preview.rows();
  if (rows == 1) return preview.row(0) != context.setpoint.transpose();
  return rows > 1 && preview.row(rows - 1) != preview.row(rows - 2);
}

}  // namespace

// Everything that derives from one problem.
struct LinearMpcPlanner::Design {
  explicit Design(std::shared_ptr<const LqrSolution> lqr_solution)
      : solution(std::move(lqr_solution)),
        horizon_diagnosis(CheckHorizon(*solution)),
        target_solver(*solution) {}

  TargetStatus SetExogenousInput(const DecisionContext& context, Index preview_length);
  void SetStatus(TargetStatus target_status, Policy& policy) const;
  void SetOffsets(Index step_count);
  void AddPreviewFeedforward(const DecisionContext& context, Index preview_length);

  // The weight of the steady-state action in the action mean.
  double GetSteadyStateWeight(const DecisionContext& context) const {
    return solution->problem.cost.ideal.action.mean ? context.steady_state_action_weight : 1;
  }

  const std::shared_ptr<const LqrSolution> solution;
  ConstraintList constraints;
  HorizonLimits limits;
  Vector affine_term;
  Vector exogenous_input;  // For the last previewed setpoint; see StagePolicy.
  Matrix offsets;          // One column per step; the last one persists.
  HorizonDiagnosis horizon_diagnosis;
  SteadyStateTargetSolver target_solver;
  CondensedMpcSolver mpc_solver;
};

TargetStatus LinearMpcPlanner::Design::SetExogenousInput(const DecisionContext& context,
                                                         Index preview_length) {
  const LinearModel& model = solution->problem.model;
  const Index n = model.A.rows();
  const Index m = model.B.cols();
  const Index p = model.C.rows();
  affine_term = model.constant;
  AddProduct(affine_term, model.E, context.disturbances);
  if (context.bias.size() > 0) affine_term += context.bias;

  exogenous_input.resize(n + p + 1 + m);
  exogenous_input.head(n) = affine_term;
  if (preview_length > 0) {
    exogenous_input.segment(n, p) = context.preview.row(preview_length - 1);
  } else {
    exogenous_input.segment(n, p) = context.setpoint;
  }
  exogenous_input[n + p] = 1;
  const bool is_transient =
      preview_length < context.preview.rows() || IsPreviewEndTransient(context);
  const TargetStatus status = target_solver.SolveTarget(
      exogenous_input, context.bias, limits.GetSteadyStateLimits(), is_transient);
  const double weight = GetSteadyStateWeight(context);
  exogenous_input.tail(m) = weight * target_solver.action_mean();
  if (weight < 1)
    exogenous_input.tail(m) += (1 - weight) * *solution->problem.cost.ideal.action.mean;
  return status;
}

void LinearMpcPlanner::Design::SetStatus(TargetStatus target_status, Policy& policy) const {
  if (target_status == TargetStatus::kReachable ||
      horizon_diagnosis.status != DecisionStatus::kOk) {
    policy.status = horizon_diagnosis.status;
    policy.status_message = horizon_diagnosis.message;
    return;
  }
  policy.status = DecisionStatus::kUnreachable;
  policy.status_message = target_status == TargetStatus::kBeyondLimits
                              ? "the setpoint needs a steady-state action beyond the limits"
                              : "no steady state has all the weighted states at the setpoint";
}

void LinearMpcPlanner::Design::SetOffsets(Index step_count) {
  offsets.setZero(solution->problem.model.B.cols(), step_count);
  for (Index t = 0; t < step_count; ++t) {
    if (t < solution->stage_count()) {
      AddProduct(offsets.col(t), solution->GetStage(t).offset, exogenous_input);
    } else {
      offsets.col(t) = offsets.col(t - 1);
    }
  }
}

// The offsets are linear in the setpoints, so each one contributes its difference from the last.
void LinearMpcPlanner::Design::AddPreviewFeedforward(const DecisionContext& context,
                                                     Index preview_length) {
  Matrix setpoints(context.setpoint.size(), preview_length + 1);
  setpoints.col(0) = context.setpoint;
  setpoints.rightCols(preview_length) = context.preview.topRows(preview_length).transpose();
  Matrix means =
      target_solver.ComputeActionMeans(exogenous_input, setpoints.rightCols(preview_length));
  const Vector last_setpoint = setpoints.col(preview_length);
  setpoints.colwise() -= last_setpoint;
  for (Index t = 0; t < preview_length; ++t) {
    const double weight = setpoints.col(t + 1).isZero(0) ? 0 : GetSteadyStateWeight(context);
    means.col(t) = weight * (means.col(t) - target_solver.action_mean());
  }
  offsets.leftCols(preview_length) += ComputeOffsetChanges(*solution, setpoints, means);
}

LinearMpcPlanner::LinearMpcPlanner(LqrSolver solver)
    : solver_(solver ? std::move(solver) : SolveUnsharedLqr) {}
LinearMpcPlanner::LinearMpcPlanner(LinearMpcPlanner&&) noexcept = default;
LinearMpcPlanner& LinearMpcPlanner::operator=(LinearMpcPlanner&&) noexcept = default;
LinearMpcPlanner::~LinearMpcPlanner() = default;

absl::Status LinearMpcPlanner::SetProblem(const ControlProblem& problem) {
  if (!problem.dynamics->IsLinear()) {
    return MakeInvalidArgumentError("problem.dynamics: linear MPC requires a linear model");
  }
  const StateLayout& layout = problem.dynamics->GetStateLayout();
  const Vector origin = Vector::Zero(layout.stage_size());
  LqrProblem lqr_problem{
      .cost = problem.cost->ApproximateCost(origin.head(layout.signals.disturbance_count)),
      .horizon = problem.horizon};
  problem.dynamics->LinearizeDynamics(origin, *problem.dynamics->CreateWorkspace(),
                                      lqr_problem.model);
  return SetLqrProblem(std::move(lqr_problem), problem.constraints);
}

absl::Status LinearMpcPlanner::SetLqrProblem(LqrProblem problem,
                                             const ConstraintList& constraints) {
  FPD_ASSIGN_OR_RETURN(auto solution, solver_(std::move(problem)));
  design_ = std::make_unique<Design>(std::move(solution));
  design_->constraints = constraints;
  return absl::OkStatus();
}

bool LinearMpcPlanner::ComputePolicy(const DecisionContext& context, Policy& policy) {
  Design& design = *design_;
  const LqrSolution& lqr = *design.solution;
  const std::optional<int> horizon = lqr.problem.horizon;
  const Index preview_length =
      std::min<Index>(context.preview.rows(), horizon.value_or(context.preview.rows()));
  const bool is_constrained = !design.constraints.empty() || HasFiniteLimit(context.limits);
  design.limits.ResetLimits(context.limits, design.constraints);

  design.SetStatus(design.SetExogenousInput(context, preview_length), policy);
  if (horizon) {
    design.SetOffsets(is_constrained ? *horizon : std::max<Index>(preview_length, 1));
  } else {
    design.SetOffsets(preview_length + 1);
  }
  if (preview_length > 0) design.AddPreviewFeedforward(context, preview_length);

  policy.rule.gain = lqr.GetStage(0).gain;
  policy.rule.covariance = lqr.GetStage(0).covariance;
  policy.rule.offset = design.offsets.col(0);
  policy.mean = policy.rule.offset;
  AddProduct(policy.mean, policy.rule.gain, context.state, -1);
  if (!is_constrained) return true;
  design.mpc_solver.ConstrainAction({.solution = lqr,
                                     .state = context.state,
                                     .affine_term = design.affine_term,
                                     .offsets = design.offsets,
                                     .previous_action = context.previous_action,
                                     .limits = design.limits},
                                    policy.mean);
  ClampAction(design.limits.GetStageLimits(0), context.previous_action, policy.mean);
  return true;
}

const LqrSolution& LinearMpcPlanner::solution() const { return *design_->solution; }

Vector LinearMpcPlanner::ComputeEquilibriumState() const {
  const Matrix offset = Multiply(solution().GetStage(0).offset, design_->exogenous_input);
  return Multiply(solution().closed_loop_dc_gain,
                  design_->affine_term + Multiply(model().B, offset));
}

}  // namespace fpd::control
