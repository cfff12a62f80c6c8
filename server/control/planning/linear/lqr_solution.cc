#include "server/control/planning/linear/lqr_solution.h"

#include <cmath>
#include <utility>

#include "proto/support/status.h"
#include "server/control/math/dense.h"

// Reaching x' costs  ½ x''T x' + q'x'  from then on. T is the solution's value_hessian, and
// includes the part of the stage cost that is quadratic in x' alone.

namespace fpd::control {
namespace {

// Limits on a finite horizon: the values that its stages store, and the multiplications they take.
constexpr double kMaxStageValueCount = 2e7;
constexpr double kMaxStageWork = 5e10;

// The coefficients of the terms of the stage cost that are linear in x', a and x. Each column
// belongs to one case of the references.
struct CostGradients {
  Matrix next_state;
  Matrix action;
  Matrix state;
};

// Each argument has one column per case: the setpoint r, the action mean ā, and the next setpoint.
CostGradients ComputeCostGradients(const LqrSolution& solution, const ConstMatrixRef& setpoints,
                                   const ConstMatrixRef& action_means,
                                   const ConstMatrixRef& next_setpoints) {
  const Index p = setpoints.rows();
  const Index m = action_means.rows();
  Matrix references(2 * p + m, setpoints.cols());
  references << setpoints, action_means, next_setpoints;
  Matrix gradients = Matrix::Zero(references.rows(), references.cols());
  for (const DivergenceTerm* term : solution.divergence.terms()) {
    Matrix jacobian(term->weight.rows(), references.rows());
    jacobian << term->output, term->action, term->next_output;
    AddProduct(gradients, jacobian.transpose(),
               Multiply(term->weight, Multiply(jacobian, references)), -1);
  }
  const Matrix Ct = solution.problem.model.C.transpose();
  return {.next_state = Multiply(Ct, gradients.bottomRows(p)),
          .action = gradients.middleRows(p, m),
          .state = Multiply(Ct, gradients.topRows(p))};
}

// Returns one column per entry of the exogenous input (w, r, 1, ā). The term T w is left out,
// since it differs between stages.
CostGradients ComputeExogenousGradients(const LqrSolution& solution) {
  const auto& [model, cost, horizon] = solution.problem;
  const Index n = model.A.rows();
  const Index m = model.B.cols();
  const Index p = model.C.rows();
  Matrix setpoints = Matrix::Zero(p, n + p + 1 + m);
  setpoints.middleCols(n, p).setIdentity();
  Matrix action_means = Matrix::Zero(m, setpoints.cols());
  action_means.rightCols(m).setIdentity();

  CostGradients gradients = ComputeCostGradients(solution, setpoints, action_means, setpoints);
  // With state feedback in the ideal, the state term couples x with w through x'.
  if (const DivergenceTerm& term = solution.divergence.state; !term.output.isZero(0)) {
    AddProduct(gradients.state.leftCols(n), Multiply(term.output, model.C).transpose(),
               Multiply(term.weight, Multiply(term.next_output, model.C)));
  }
  if (cost.penalty_gradient.size() > 0) {
    gradients.state.col(n + p) += cost.penalty_gradient.head(n);
    gradients.action.col(n + p) += cost.penalty_gradient.tail(m);
  }
  return gradients;
}

// Substitutes x' = A x + B a in `term`, and returns its quadratic part.
QuadraticStageCost ExpandTerm(const LinearModel& model, const DivergenceTerm& term) {
  Matrix state_jacobian = Multiply(term.output, model.C);
  Matrix action_jacobian = term.action;
  if (!term.next_output.isZero(0)) {
    const Matrix next_state_jacobian = Multiply(term.next_output, model.C);
    AddProduct(state_jacobian, next_state_jacobian, model.A);
    AddProduct(action_jacobian, next_state_jacobian, model.B);
  }
  const Matrix transposed = state_jacobian.transpose();
  return {.W = ApplyCongruence(transposed, term.weight),
          .U = ApplyCongruence(action_jacobian.transpose(), term.weight),
          .N = Multiply(transposed, Multiply(term.weight, action_jacobian))};
}

// The data of the Riccati recursion, whose solution P gives  T = P + value_offset.
struct RiccatiProblem {
  QuadraticStageCost cost;
  Matrix value_offset;
  Matrix terminal_hessian;  // P at the end of a finite horizon.
};

RiccatiProblem BuildRiccatiProblem(const LqrSolution& solution) {
  const auto& [model, cost, horizon] = solution.problem;
  const auto& [state_term, action_term] = solution.divergence;
  const Index n = model.A.rows();
  const Index m = model.B.cols();
  RiccatiProblem problem{
      .value_offset =
          ApplyCongruence(Multiply(state_term.next_output, model.C).transpose(), state_term.weight),
      .terminal_hessian = Matrix::Zero(n, n)};
  if (state_term.output.isZero(0)) {
    // The state term depends on x' alone. Charging it one step later, as a cost of x, gives the
    // standard LQR form and avoids a cross term that would cancel.
    problem.cost = ExpandTerm(model, action_term);
    problem.cost.W += problem.value_offset;
    problem.value_offset.swap(problem.terminal_hessian);
  } else {
    problem.cost = ExpandDivergence(model, solution.divergence);
  }
  if (cost.penalty_hessian.size() > 0) {
    problem.cost.W += cost.penalty_hessian.topLeftCorner(n, n);
    problem.cost.U += cost.penalty_hessian.bottomRightCorner(m, m);
    problem.cost.N += cost.penalty_hessian.topRightCorner(n, m);
  }
  return problem;
}

void SetClosedLoop(const Matrix& gain, LqrSolution& solution) {
  const LinearModel& model = solution.problem.model;
  const Index n = gain.cols();
  solution.closed_loop = model.A - Multiply(model.B, gain);
  // A finite horizon may leave a pole at 1. A small leakage keeps the DC gain finite.
  Matrix divisor =
      (solution.is_stationary() ? 1 : 1 + 1e-11) * Matrix::Identity(n, n) - solution.closed_loop;
  solution.closed_loop_dc_gain = Matrix::Identity(n, n);
  DivideRight(solution.closed_loop_dc_gain, divisor);
}

absl::Status SolveInfiniteHorizon(const RiccatiProblem& problem, CostGradients gradients,
                                  LqrSolution& solution) {
  const LinearModel& model = solution.problem.model;
  FPD_ASSIGN_OR_RETURN(RiccatiSolution riccati,
                       SolveRiccati(model.A, model.B, problem.cost, model.state_names));
  SetClosedLoop(riccati.gain, solution);
  solution.value_hessian = riccati.P + problem.value_offset;
  // q is the fixed point of  q = (A - B L)'q + next_state + T w + state - L'action.
  Matrix& forcing = gradients.next_state;
  forcing.leftCols(model.A.rows()) += solution.value_hessian;
  forcing += gradients.state;
  AddProduct(forcing, riccati.gain.transpose(), gradients.action, -1);
  AddProduct(gradients.action, Multiply(solution.closed_loop_dc_gain, model.B).transpose(),
             forcing);
  Matrix offset = -Multiply(riccati.covariance, gradients.action);
  solution.stages.push_back(
      {std::move(riccati.gain), std::move(riccati.covariance), std::move(offset)});
  return absl::OkStatus();
}

absl::Status SolveFiniteHorizon(const RiccatiProblem& problem, const CostGradients& gradients,
                                int horizon, LqrSolution& solution) {
  const LinearModel& model = solution.problem.model;
  const Index n = model.A.rows();
  const auto width = static_cast<double>(gradients.next_state.cols());
  const double max_horizon = std::min(kMaxStageValueCount / (2 * width * model.B.cols()),
                                      kMaxStageWork / (width * width * width));
  if (horizon > max_horizon) {
    return MakeInvalidArgumentError(
        "session.horizon: must be at most {:.0f} for a model of {} states, but is {}; omit it for "
        "an infinite horizon",
        std::floor(max_horizon), n, horizon);
  }
  const Matrix At = model.A.transpose();
  const Matrix Bt = model.B.transpose();
  solution.stages.resize(horizon);
  Matrix P = problem.terminal_hessian;
  Matrix value_gradient = Matrix::Zero(n, gradients.next_state.cols());
  for (int t = horizon - 1; t >= 0; --t) {
    FPD_ASSIGN_OR_RETURN(RiccatiSolution step, StepRiccati(model.A, model.B, problem.cost, P));
    Matrix q = gradients.next_state + value_gradient;
    solution.value_hessian = P + problem.value_offset;
    q.leftCols(n) += solution.value_hessian;
    const Matrix action_gradient = gradients.action + Multiply(Bt, q);
    value_gradient =
        gradients.state + Multiply(At, q) - Multiply(step.gain.transpose(), action_gradient);
    P = std::move(step.P);
    Matrix offset = -Multiply(step.covariance, action_gradient);
    solution.stages[t] = {std::move(step.gain), std::move(step.covariance), std::move(offset)};
  }
  SetClosedLoop(solution.stages[0].gain, solution);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LqrSolution> SolveLqr(LqrProblem problem) {
  Divergence divergence(problem.cost.ideal);
  LqrSolution solution{.problem = std::move(problem), .divergence = std::move(divergence)};
  const RiccatiProblem riccati = BuildRiccatiProblem(solution);
  CostGradients gradients = ComputeExogenousGradients(solution);
  const std::optional<int> horizon = solution.problem.horizon;
  FPD_RETURN_IF_ERROR(horizon ? SolveFiniteHorizon(riccati, gradients, *horizon, solution)
                              : SolveInfiniteHorizon(riccati, std::move(gradients), solution));
  if (!solution.stages[0].offset.allFinite()) {
    return MakeInvalidArgumentError("the rule's offset overflows: rescale the model or the ideal");
  }
  return solution;
}

QuadraticStageCost ExpandDivergence(const LinearModel& model, const Divergence& divergence) {
  QuadraticStageCost cost = ExpandTerm(model, divergence.action);
  const QuadraticStageCost state_cost = ExpandTerm(model, divergence.state);
  cost.W += state_cost.W;
  cost.U += state_cost.U;
  cost.N += state_cost.N;
  return cost;
}

Matrix ComputeOffsetChanges(const LqrSolution& solution, const Matrix& setpoint_changes,
                            const Matrix& action_mean_changes) {
  const LinearModel& model = solution.problem.model;
  const Index step_count = action_mean_changes.cols();
  CostGradients gradients =
      ComputeCostGradients(solution, setpoint_changes.leftCols(step_count), action_mean_changes,
                           setpoint_changes.rightCols(step_count));

  // The backward recursion of SolveFiniteHorizon, in place, with one column per step.
  const Matrix At = model.A.transpose();
  const Matrix Bt = model.B.transpose();
  Matrix changes = Matrix::Zero(model.B.cols(), step_count);
  for (Index t = step_count - 1; t >= 0; --t) {
    const StagePolicy& stage = solution.GetStage(t);
    AddProduct(gradients.action.col(t), Bt, gradients.next_state.col(t));
    AddProduct(changes.col(t), stage.covariance, gradients.action.col(t), -1);
    if (t == 0) break;
    auto q = gradients.next_state.col(t - 1);
    q += gradients.state.col(t) - stage.gain.transpose().lazyProduct(gradients.action.col(t));
    AddProduct(q, At, gradients.next_state.col(t));
  }
  return changes;
}

}  // namespace fpd::control
