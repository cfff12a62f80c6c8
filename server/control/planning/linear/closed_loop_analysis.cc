#include "server/control/planning/linear/closed_loop_analysis.h"

#include <cmath>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/planning/linear/lqr_solution.h"
#include "server/control/problem/divergence.h"

namespace fpd::control {
namespace {

double ComputeTraceOfProduct(const Matrix& symmetric, const ConstMatrixRef& other) {
  return symmetric.cwiseProduct(other).sum();
}

// The stage cost at the closed loop's equilibrium.
double ComputeEquilibriumCost(const LinearModel& model, const Ideal& ideal,
                              const Divergence& divergence, const DecisionRule& rule,
                              const Matrix& closed_loop) {
  const Index n = model.A.rows();
  const Matrix state = SolveLinearSystem(Matrix::Identity(n, n) - closed_loop,
                                         model.constant + Multiply(model.B, rule.offset));
  const Vector output_error = Multiply(model.C, state) - ideal.GetSetpoint();
  // An absent action mean is the steady-state action, so the action term vanishes.
  if (!ideal.action.mean)
    return divergence.state.EvaluateCost(output_error, Vector(), output_error);
  const Vector action_error = rule.offset - Multiply(rule.gain, state) - *ideal.action.mean;
  return divergence.EvaluateCost(output_error, action_error, output_error);
}

// -m - ln|U Q|: with tr(U Q), twice the divergence of N(0, Q) from N(0, U⁻¹). It is zero for a
// deterministic rule.
double ComputeEntropyTerm(const Matrix& precision, const Matrix& covariance) {
  const std::optional<Matrix> precision_factor = FactorCholesky(precision);
  const std::optional<Matrix> covariance_factor = FactorCholesky(covariance);
  if (!precision_factor || !covariance_factor) return 0;
  const Vector products = precision_factor->diagonal().cwiseProduct(covariance_factor->diagonal());
  return -(1 + 2 * products.array().log()).sum();
}

}  // namespace

Matrix ComputePoles(const LinearModel& model, const DecisionRule& rule) {
  const Eigen::VectorXcd values = ComputeEigenvalues(model.A - Multiply(model.B, rule.gain));
  Matrix poles(values.size(), 2);
  poles << values.real(), values.imag();
  return poles;
}

std::optional<ClosedLoopPerformance> EvaluateClosedLoop(const LinearModel& model,
                                                        const Ideal& ideal,
                                                        const DecisionRule& rule,
                                                        const Matrix& estimation_covariance) {
  const Matrix closed_loop = model.A - Multiply(model.B, rule.gain);
  const bool is_estimated = estimation_covariance.size() > 0;
  Matrix noise = model.noise;  // The process noise of the state that the rule receives.
  if (is_estimated)
    noise += ApplyCongruence(model.A, estimation_covariance) - estimation_covariance;
  // The stationary state covariances under mean actions and under sampled ones.
  const std::optional<Matrix> X_mean = SolveLyapunov(closed_loop, noise);
  const std::optional<Matrix> X =
      SolveLyapunov(closed_loop, noise + ApplyCongruence(model.B, rule.covariance));
  if (!X_mean || !X) return std::nullopt;

  const Matrix action_covariance = ApplyCongruence(rule.gain, *X) + rule.covariance;
  const Divergence divergence(ideal);
  const QuadraticStageCost cost = ExpandDivergence(model, divergence);
  double doubled_cost = ComputeTraceOfProduct(cost.W, *X) +
                        ComputeTraceOfProduct(cost.U, action_covariance) -
                        2 * ComputeTraceOfProduct(cost.N, Multiply(*X, rule.gain.transpose())) +
                        ComputeEntropyTerm(ideal.action.precision, rule.covariance) +
                        2 * ComputeEquilibriumCost(model, ideal, divergence, rule, closed_loop);
  if (is_estimated) doubled_cost += ComputeTraceOfProduct(cost.W, estimation_covariance);

  return ClosedLoopPerformance{
      .cost = doubled_cost / 2,
      .action_std_sampled = action_covariance.diagonal().cwiseAbs().cwiseSqrt(),
      .action_std_mean = ApplyCongruence(rule.gain, *X_mean).diagonal().cwiseAbs().cwiseSqrt()};
}

}  // namespace fpd::control
