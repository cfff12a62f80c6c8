#include "server/control/planning/linear/condensed_qp.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

constexpr double kMaxCondensingWork =
    5e8;  // Multiplications; the two shortest horizons are exempt.
constexpr double kMaxDirectConditionNumber = 1e9;
constexpr double kMaxConditionNumber = 1e22;

// A lower bound on the condition number of a matrix that is invariant to diagonal scaling.
double EstimateConditionNumber(const Vector& diagonal, const Matrix& inverse) {
  return diagonal.cwiseProduct(inverse.diagonal()).maxCoeff();
}

// Returns the map from (x, w) to the state after `step_count` steps of x' = A x + w, by repeated
// squaring.
Matrix ComputeFreeResponse(const Matrix& A, Index step_count) {
  const Index n = A.rows();
  Matrix response(n, 2 * n);
  if (step_count == 1) {
    response << A, Matrix::Identity(n, n);
    return response;
  }
  const bool is_odd = step_count % 2 == 1;
  const Matrix first = ComputeFreeResponse(A, is_odd ? 1 : step_count / 2);
  const Matrix second = is_odd ? ComputeFreeResponse(A, step_count - 1) : first;
  response = Multiply(second.leftCols(n), first);
  response.rightCols(n) += second.rightCols(n);
  return response;
}

// Returns steps from 0 to step_count - 1. The first quarter are consecutive, and the spacing of the
// others grows geometrically.
std::vector<Index> SelectKnots(Index step_count, Index action_count) {
  const Index knot_count = std::min(std::clamp<Index>(96 / action_count, 4, 32), step_count);
  const Index consecutive_count = std::max<Index>(knot_count / 4, 1);
  std::vector<Index> knots = {0};
  for (Index k = 1; k < knot_count; ++k) {
    const auto covered = static_cast<double>(knots.back() + 1);
    const double ratio =
        std::pow(static_cast<double>(step_count) / covered, 1.0 / (knot_count - k));
    const Index unclamped = k < consecutive_count ? k : std::lround(covered * ratio) - 1;
    knots.push_back(std::clamp(unclamped, knots.back() + 1, step_count - knot_count + k));
  }
  return knots;
}

// Inverts the Hessian, gradient * deviations. For an unstable plant that is too ill-conditioned to
// invert directly, so each further pass preconditions with its Cholesky factor, as in CholeskyQR2.
void InvertHessian(Matrix deviations, Matrix gradient, CondensedQp& qp) {
  Matrix hessian = Symmetrize(Multiply(gradient, deviations));
  const Vector original_diagonal = hessian.diagonal();
  const Matrix identity = Matrix::Identity(hessian.rows(), hessian.rows());
  Matrix basis = identity;
  for (int pass = 0; pass < 3; ++pass) {
    const std::optional<Matrix> inverse = InvertPositiveDefinite(hessian);
    if (inverse &&
        EstimateConditionNumber(hessian.diagonal(), *inverse) < kMaxDirectConditionNumber) {
      Matrix inverse_hessian = ApplyCongruence(basis, *inverse);
      if (EstimateConditionNumber(original_diagonal, inverse_hessian) > kMaxConditionNumber) return;
      qp.inverse_hessian = std::move(inverse_hessian);
      qp.solution_gain = -Multiply(basis, *inverse);
      qp.deviation_gradient = std::move(gradient);
      return;
    }
    hessian.diagonal() *= 1 + 1e-12;
    const std::optional<Matrix> factor = FactorCholesky(hessian);
    if (!factor) return;
    const Matrix preconditioner = SolveLinearSystem(*factor, identity);
    gradient = Multiply(preconditioner, gradient);
    deviations = Multiply(deviations, preconditioner.transpose());
    basis = Multiply(basis, preconditioner.transpose());
    hessian = Symmetrize(Multiply(gradient, deviations));
  }
}

// Sums over the horizon once, so that the work per decision does not grow with its length. With D_t
// the deviation gradient of step t, the gradient per unit of x_t is  G_t = D_t gain_t + G_{t+1} A,
// and that per unit of the affine term is  Σ G_{t+1}.
void CondenseFreeResponse(const LqrSolution& solution, CondensedQp& qp) {
  const Matrix& A = solution.problem.model.A;
  const Index n = A.rows();
  const Index m = solution.problem.model.B.cols();
  const Index variable_count = qp.deviation_gradient.rows();
  Matrix state_gradient = Matrix::Zero(variable_count, n);
  Matrix affine_gradient = state_gradient;
  Matrix previous_gradient = state_gradient;
  qp.constant_deviation_gradient.setZero(variable_count, m);
  for (Index t = qp.step_count() - 1; t >= 0; --t) {
    const auto step_gradient = qp.deviation_gradient.middleCols(t * m, m);
    qp.constant_deviation_gradient += step_gradient;
    affine_gradient += state_gradient;
    previous_gradient.setZero();
    AddProduct(previous_gradient, step_gradient, solution.GetStage(t).gain);
    AddProduct(previous_gradient, state_gradient, A);
    state_gradient.swap(previous_gradient);
  }
  qp.free_response_gradient.resize(variable_count, 2 * n);
  qp.free_response_gradient << state_gradient, affine_gradient;
  qp.free_terminal_state = ComputeFreeResponse(A, qp.step_count());
}

}  // namespace

CondensedQp BuildCondensedQp(const LqrSolution& solution, Index step_count) {
  const LinearModel& model = solution.problem.model;
  const Index m = model.B.cols();
  CondensedQp qp{.knots = SelectKnots(step_count, m)};
  const Index variable_count = std::ssize(qp.knots) * m;
  const auto work =
      static_cast<double>(step_count * variable_count * (model.A.size() + m * variable_count));
  if (step_count > 2 * kMinControlHorizon &&
      (step_count * m > kMaxPlannedActionCount || work > kMaxCondensingWork)) {
    return qp;
  }

  // As functions of the decision variables: a_t + gain_t x_t for all t, and x_t.
  Matrix deviations = Matrix::Zero(step_count * m, variable_count);
  Matrix state = Matrix::Zero(model.A.rows(), variable_count);
  Matrix weighted_deviations = deviations;
  Matrix next_state = state;
  Matrix precision;
  Index knot = 0;  // The first knot at or after step t.
  for (Index t = 0; t < step_count; ++t) {
    if (qp.knots[knot] < t) ++knot;
    const Index used_count = (knot + 1) * m;  // Later variables have no effect yet.
    auto rows = deviations.block(t * m, 0, m, used_count);
    const Index spacing = knot == 0 ? 1 : qp.knots[knot] - qp.knots[knot - 1];
    const double previous_knot_weight =
        static_cast<double>(qp.knots[knot] - t) / static_cast<double>(spacing);
    rows.rightCols(m).diagonal().setConstant(1 - previous_knot_weight);
    if (previous_knot_weight > 0) {
      rows.middleCols(used_count - 2 * m, m).diagonal().setConstant(previous_knot_weight);
    }

    next_state.leftCols(used_count).setZero();
    AddProduct(next_state.leftCols(used_count), model.A, state.leftCols(used_count));
    AddProduct(next_state.leftCols(used_count), model.B, rows);
    AddProduct(rows, solution.GetStage(t).gain, state.leftCols(used_count));
    state.swap(next_state);
    if (t < solution.stage_count()) {
      precision = SolveLinearSystem(solution.GetStage(t).covariance, Matrix::Identity(m, m));
    }
    AddProduct(weighted_deviations.block(t * m, 0, m, used_count), precision, rows);
  }
  qp.forced_terminal_state = std::move(state);
  InvertHessian(std::move(deviations), weighted_deviations.transpose(), qp);
  if (qp.is_valid()) CondenseFreeResponse(solution, qp);
  return qp;
}

}  // namespace fpd::control
