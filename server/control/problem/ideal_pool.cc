#include "server/control/problem/ideal_pool.h"

#include <algorithm>

#include "proto/support/status.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::control {
namespace {

// The precision-weighted average of means that are affine in the outputs y:
// mean_i = offset_i + feedback_i y.
class PrecisionWeightedMean {
 public:
  PrecisionWeightedMean(Index size, Index output_count)
      : precision_(Matrix::Zero(size, size)),
        weighted_offset_sum_(Vector::Zero(size)),
        weighted_feedback_sum_(Matrix::Zero(size, output_count)) {}

  void AddTerm(const Matrix& precision, const Vector& offset, const Matrix& feedback) {
    precision_ += precision;
    weighted_offset_sum_ += precision * offset;
    weighted_feedback_sum_ += precision * feedback;
  }

  const Matrix& precision() const { return precision_; }
  Vector ComputeOffset() const { return DivideByPrecision(weighted_offset_sum_); }
  Matrix ComputeFeedback() const { return DivideByPrecision(weighted_feedback_sum_); }

  // Returns each signal's conditional standard deviation, or 1 if its precision is zero.
  Vector ComputeScales() const {
    const Eigen::ArrayXd diagonal = precision_.diagonal();
    return (diagonal > 0).select(diagonal.rsqrt(), 1);
  }

 private:
  // Scales the precision to a unit diagonal, so that the rank decision does not depend on units.
  Matrix DivideByPrecision(const Matrix& sum) const {
    const Vector s = ComputeScales();
    return s.asDiagonal() *
           SolveLeastSquares(s.asDiagonal() * precision_ * s.asDiagonal(), s.asDiagonal() * sum);
  }

  Matrix precision_;
  Vector weighted_offset_sum_;
  Matrix weighted_feedback_sum_;
};

// The pooled mean f + F y is written as r + F (y - r), so r solves (I - F) r = f in the range of
// the precision. Among several solutions, takes the nearest to the average of the agents'
// setpoints.
absl::StatusOr<GaussianIdeal> PoolStateIdeals(const std::vector<Ideal>& ideals,
                                              const Vector& weights) {
  const Index n = ideals.front().state.precision.rows();
  PrecisionWeightedMean means(n, n);
  PrecisionWeightedMean setpoints(n, n);
  Vector mean_setpoint = Vector::Zero(n);
  for (Index i = 0; i < weights.size(); ++i) mean_setpoint += weights[i] * ideals[i].GetSetpoint();
  for (Index i = 0; i < weights.size(); ++i) {
    const GaussianIdeal& term = ideals[i].state;
    const Vector r = ideals[i].GetSetpoint();
    means.AddTerm(weights[i] * term.precision, r - term.feedback * r, term.feedback);
    setpoints.AddTerm(weights[i] * term.precision, r - mean_setpoint, term.feedback);
  }
  GaussianIdeal pooled{.precision = means.precision(), .feedback = means.ComputeFeedback()};
  if (std::ranges::none_of(ideals,
                           [](const Ideal& ideal) { return ideal.state.mean.has_value(); })) {
    return pooled;
  }

  const Vector s = means.ComputeScales();
  const Matrix weighting = s.asDiagonal() * pooled.precision;
  const Matrix M = weighting * (Matrix::Identity(n, n) - pooled.feedback);
  const Vector f = weighting * means.ComputeOffset();
  Vector r = mean_setpoint + setpoints.ComputeOffset();
  if (pooled.feedback.any()) r += s.asDiagonal() * SolveLeastSquares(M * s.asDiagonal(), f - M * r);
  if ((M * r - f).norm() > 1e-6 * (1 + f.norm())) {
    return MakeFailedPreconditionError(
        "ideals: the pooled state.feedback has no fixed point, so there is no pooled setpoint");
  }
  pooled.mean = r;
  return pooled;
}

GaussianIdeal PoolActionIdeals(const std::vector<Ideal>& ideals, const Vector& weights,
                               const Vector& setpoint) {
  const Index m = ideals.front().action.precision.rows();
  PrecisionWeightedMean all_ideals(m, setpoint.size());
  PrecisionWeightedMean mean_contributors(m, setpoint.size());
  bool has_mean = false;
  for (Index i = 0; i < weights.size(); ++i) {
    const GaussianIdeal& term = ideals[i].action;
    const Vector own_setpoint = ideals[i].GetSetpoint();
    const Vector mean =
        term.mean.value_or(Vector::Zero(m)) + term.feedback * (setpoint - own_setpoint);
    all_ideals.AddTerm(weights[i] * term.precision, mean, term.feedback);
    if (term.mean || own_setpoint.isZero(0)) {
      mean_contributors.AddTerm(weights[i] * term.precision, mean, term.feedback);
    }
    has_mean |= term.mean && weights[i] > 0;
  }
  GaussianIdeal pooled{.precision = all_ideals.precision(),
                       .feedback = all_ideals.ComputeFeedback()};
  if (has_mean) pooled.mean = mean_contributors.ComputeOffset();
  return pooled;
}

}  // namespace

absl::StatusOr<Ideal> PoolIdeals(const std::vector<Ideal>& ideals, const Vector& weights) {
  Ideal pooled;
  FPD_ASSIGN_OR_RETURN(pooled.state, PoolStateIdeals(ideals, weights));
  pooled.action = PoolActionIdeals(ideals, weights, pooled.GetSetpoint());
  return pooled;
}

}  // namespace fpd::control
