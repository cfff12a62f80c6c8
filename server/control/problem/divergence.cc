#include "server/control/problem/divergence.h"

#include <absl/container/inlined_vector.h>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

// Plain loops are faster than a matrix kernel for the few signals of a typical plant.
double MultiplyRow(const Matrix& matrix, Index row, const ConstVectorRef& vector) {
  double sum = 0;
  for (Index j = 0; j < vector.size(); ++j) sum += matrix(row, j) * vector[j];
  return sum;
}

}  // namespace

double DivergenceTerm::EvaluateCost(const ConstVectorRef& output_error,
                                    const ConstVectorRef& action_error,
                                    const ConstVectorRef& next_output_error) const {
  absl::InlinedVector<double, 64> residual(weight.rows());
  double sum = 0;
  for (Index i = 0; i < weight.rows(); ++i) {
    residual[i] = MultiplyRow(output, i, output_error) + MultiplyRow(action, i, action_error) +
                  MultiplyRow(next_output, i, next_output_error);
    double weighted = weight(i, i) * residual[i] / 2;  // The weight is symmetric.
    for (Index j = 0; j < i; ++j) weighted += weight(j, i) * residual[j];
    sum += residual[i] * weighted;
  }
  return sum;
}

Divergence::Divergence(const Ideal& ideal) {
  const Index p = ideal.state.precision.rows();
  const Index m = ideal.action.precision.rows();
  state = {.weight = ideal.state.precision,
           .output = -ideal.state.feedback,
           .action = Matrix::Zero(p, m),
           .next_output = Matrix::Identity(p, p)};
  action = {.weight = ideal.action.precision,
            .output = -ideal.action.feedback,
            .action = Matrix::Identity(m, m),
            .next_output = Matrix::Zero(m, p)};
}

double Divergence::EvaluateCost(const ConstVectorRef& output_error,
                                const ConstVectorRef& action_error,
                                const ConstVectorRef& next_output_error) const {
  return state.EvaluateCost(output_error, action_error, next_output_error) +
         action.EvaluateCost(output_error, action_error, next_output_error);
}

DivergenceTerm Divergence::WhitenTerms() const {
  const Matrix state_factor = FactorSemidefinite(state.weight);
  const Matrix action_factor = FactorSemidefinite(action.weight);
  const auto stack_blocks = [&](Matrix DivergenceTerm::* block) {
    Matrix stacked(state_factor.rows() + action_factor.rows(), (state.*block).cols());
    stacked.topRows(state_factor.rows()) = Multiply(state_factor, state.*block);
    stacked.bottomRows(action_factor.rows()) = Multiply(action_factor, action.*block);
    return stacked;
  };
  return {.output = stack_blocks(&DivergenceTerm::output),
          .action = stack_blocks(&DivergenceTerm::action),
          .next_output = stack_blocks(&DivergenceTerm::next_output)};
}

}  // namespace fpd::control
