#include "server/control/math/dual_active_set_solver.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "server/control/math/dense.h"

namespace fpd::control {

bool DualActiveSetSolver::SolveProblem(const Matrix& inverse_hessian,
                                       std::span<const LinearBound> bounds, Vector& z) {
  const Index size = z.size();
  if (factor_.rows() <= size) {
    directions_.resize(size, size + 1);
    factor_.resize(size + 1, size + 1);
    dual_direction_.resize(size);
  }
  active_set_.clear();
  // The method terminates in exact arithmetic. The iteration limit stops cycling due to round-off.
  for (size_t iteration = 0; iteration < 10 * bounds.size() + 10; ++iteration) {
    Inequality violated;
    if (!FindViolatedConstraint(inverse_hessian, bounds, z, violated)) {
      const bool is_finite = z.allFinite();
      for (const Inequality& active : active_set_) {  // Removes the round-off from simple bounds.
        if (active.subtracted_index < 0) z[active.index] = active.sign * active.limit;
      }
      return is_finite;
    }
    if (!AddConstraint(inverse_hessian, violated, z)) return false;
  }
  return false;
}

// Selects the largest violation in the metric of the Hessian.
bool DualActiveSetSolver::FindViolatedConstraint(const Matrix& inverse_hessian,
                                                 std::span<const LinearBound> bounds,
                                                 const Vector& z, Inequality& violated) {
  constexpr double kFeasibilityTolerance = 1e-7;  // Relative to the width of the bound.
  double max_score = 0;
  for (const LinearBound& bound : bounds) {
    const Index i = bound.index;
    const Index j = bound.subtracted_index;
    const double value = z[i] - (j < 0 ? 0 : z[j]);
    const double violation = std::max(bound.lower - value, value - bound.upper);
    if (violation <= 0) continue;
    const bool is_below = value < bound.lower;
    const double width = bound.upper - bound.lower;
    const double scale = std::isfinite(width) && width > 0 ? width : 1 + std::abs(z[i]);
    if (violation <= kFeasibilityTolerance * scale) continue;
    const double squared_norm =
        inverse_hessian(i, i) + (j < 0 ? 0 : inverse_hessian(j, j) - 2 * inverse_hessian(i, j));
    if (const double score = violation * violation / squared_norm; score > max_score) {
      max_score = score;
      violated = {i, j, is_below ? 1.0 : -1.0, is_below ? bound.lower : -bound.upper};
    }
  }
  return max_score > 0;
}

// Raises the multiplier of `constraint` until it holds, and drops each active constraint whose
// multiplier reaches zero on the way. Returns false if the problem is infeasible.
bool DualActiveSetSolver::AddConstraint(const Matrix& inverse_hessian, Inequality constraint,
                                        Vector& z) {
  direction_ = constraint.sign * inverse_hessian.col(constraint.index);
  if (constraint.subtracted_index >= 0) {
    direction_ -= constraint.sign * inverse_hessian.col(constraint.subtracted_index);
  }
  while (true) {
    const Index count = std::ssize(active_set_);
    const double schur_complement = ComputeDualDirection(constraint);
    const bool is_independent =
        count < z.size() && schur_complement > 1e-14 * constraint.Evaluate(direction_.data());
    double step = is_independent
                      ? (constraint.limit - constraint.Evaluate(z.data())) / schur_complement
                      : std::numeric_limits<double>::infinity();
    Index blocking = -1;
    for (Index k = 0; k < count; ++k) {
      if (dual_direction_[k] > 0 && active_set_[k].multiplier < step * dual_direction_[k]) {
        step = active_set_[k].multiplier / dual_direction_[k];
        blocking = k;
      }
    }
    if (!std::isfinite(step)) return false;

    if (is_independent) {
      z += step * direction_;
      AddProduct(z, directions_.topLeftCorner(z.size(), count), dual_direction_.head(count), -step);
    }
    for (Index k = 0; k < count; ++k) active_set_[k].multiplier -= step * dual_direction_[k];
    constraint.multiplier += step;
    if (blocking < 0) {
      factor_(count, count) = std::sqrt(schur_complement);
      directions_.col(count).head(z.size()) = direction_;
      active_set_.push_back(constraint);
      return true;
    }
    DropConstraint(blocking);
  }
}

// Sets `dual_direction_` and the next column of the factor. Returns the Schur complement of the
// active set in N'H⁻¹N extended by `constraint`.
double DualActiveSetSolver::ComputeDualDirection(const Inequality& constraint) {
  const Index count = std::ssize(active_set_);
  auto column = factor_.col(count).head(count);
  for (Index k = 0; k < count; ++k) {
    column[k] =
        (active_set_[k].Evaluate(direction_.data()) - factor_.col(k).head(k).dot(column.head(k))) /
        factor_(k, k);
  }
  dual_direction_.head(count) = column;
  for (Index k = count - 1; k >= 0; --k) {
    dual_direction_[k] /= factor_(k, k);
    dual_direction_.head(k) -= dual_direction_[k] * factor_.col(k).head(k);
  }
  return constraint.Evaluate(direction_.data()) - column.squaredNorm();
}

// Deletes a column of the factor, and restores its triangular form by Givens rotations.
void DualActiveSetSolver::DropConstraint(Index position) {
  active_set_.erase(active_set_.begin() + position);
  const Index count = std::ssize(active_set_);
  for (Index j = position; j < count; ++j) {
    directions_.col(j) = directions_.col(j + 1);
    factor_.col(j).head(j + 2) = factor_.col(j + 1).head(j + 2);
  }
  for (Index i = position; i < count; ++i) {
    const double length = std::hypot(factor_(i, i), factor_(i + 1, i));
    const double cosine = factor_(i, i) / length;
    const double sine = factor_(i + 1, i) / length;
    for (Index j = i; j < count; ++j) {
      const double upper = factor_(i, j);
      factor_(i, j) = cosine * upper + sine * factor_(i + 1, j);
      factor_(i + 1, j) = cosine * factor_(i + 1, j) - sine * upper;
    }
  }
}

}  // namespace fpd::control
