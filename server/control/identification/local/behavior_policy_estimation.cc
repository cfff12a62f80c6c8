#include "server/control/identification/local/behavior_policy_estimation.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "server/control/identification/local/polynomial_regression.h"
#include "server/control/math/standardizer.h"

namespace fpd::control {
namespace {

// An action's excitation is its root mean square deviation from the fitted feedback law. These two
// are fractions of the action's standard deviation. Below the first, it is the log's rounding
// error.
constexpr double kMinExcitation = 0.005;
constexpr double kMaxClosedLoopExcitation = 0.8;
constexpr Index kMaxPolicySampleCount = 2048;

// Returns the rows in which the action in `column` is not saturated, or all rows if those are too
// few. Saturation makes a feedback law nonlinear, which would be mistaken for excitation.
IndexList SelectUnsaturatedRows(const TransitionTable& transitions, Index column) {
  const auto values = transitions.stages.col(column);
  const double min = values.minCoeff();
  const double max = values.maxCoeff();
  IndexList rows = CreateIndexRange(transitions.size());
  std::erase_if(rows, [&](uint32_t row) { return values[row] == min || values[row] == max; });
  const bool is_sufficient = std::ssize(rows) >= std::max(transitions.size() / 10, 10 * column) &&
                             values(rows).minCoeff() < values(rows).maxCoeff();
  return is_sufficient ? rows : CreateIndexRange(transitions.size());
}

double ComputeRootMeanSquare(const RowMatrix& values) {
  return std::sqrt(values.cwiseAbs2().mean());
}

// Whether a nonlinear polynomial fits the single response of `samples` to within `tolerance`.
bool IsPolynomialFeedback(const TransitionTable& samples, double tolerance) {
  const auto rows = Eigen::seq(0, Eigen::last, 1 + samples.size() / kMaxPolicySampleCount);
  const RowMatrix regressors = samples.stages(rows, Eigen::all);
  const PolynomialRegression regression(regressors, samples.increments(rows, Eigen::all),
                                        Vector::Ones(regressors.rows()),
                                        {.error_floor = Vector::Constant(1, tolerance / 100),
                                         .prior_jacobian = Matrix::Zero(1, regressors.cols())});
  return regression.degree() > 1 && ComputeRootMeanSquare(regression.residuals()) <= tolerance;
}

// Whether the effect of the action in `column` on every output is below three standard errors.
bool IsEffectInsignificant(const TransitionTable& transitions, Index column, double excitation) {
  const AffineModel model = FitAffineModel(transitions);
  const Vector standard_errors =
      model.ComputeResiduals(transitions).colwise().norm() / transitions.size();
  return (model.jacobian.col(column).array().abs() * excitation < 3 * standard_errors.array())
      .all();
}

}  // namespace

BehaviorPolicy EstimateBehaviorPolicy(const TransitionTable& transitions,
                                      const RegressorLayout& layout, bool is_plant_linear) {
  const Index action_count = layout.signals.action_count;
  const bool has_lags = layout.lag_count() > 1;
  const Vector inverse_scale = Standardizer::FitMoments(transitions.stages).inverse_scale;
  BehaviorPolicy policy{.jacobian = RowMatrix::Zero(action_count, layout.stage_size()),
                        .constant = Vector(action_count),
                        .is_closed_loop = !has_lags};
  for (Index j = 0; j < action_count; ++j) {
    // The response of this regression is action j; the regressors are the entries before it.
    const Index column = layout.GetActionIndex(0) + j;
    const TransitionTable all_samples{transitions.stages.leftCols(column),
                                      transitions.stages.col(column), transitions.sequence_numbers};
    const TransitionTable samples =
        all_samples.SelectRows(SelectUnsaturatedRows(transitions, column));
    const AffineModel feedback_law = FitAffineModel(samples);
    policy.jacobian.row(j).head(column) = feedback_law.jacobian;
    policy.constant[j] = feedback_law.constant[0];

    const double excitation = ComputeRootMeanSquare(feedback_law.ComputeResiduals(samples));
    if (excitation * inverse_scale[column] > kMaxClosedLoopExcitation) {
      policy.is_closed_loop = false;
    }
    const double tolerance = kMinExcitation / inverse_scale[column];
    // With lags, the effect of an action may be delayed, so its immediate effect is not tested.
    if (excitation <= tolerance || (!has_lags && IsPolynomialFeedback(samples, tolerance)) ||
        (!has_lags && is_plant_linear && IsEffectInsignificant(transitions, column, excitation))) {
      policy.unexplored_actions.push_back(j);
    }
  }
  return policy;
}

}  // namespace fpd::control
