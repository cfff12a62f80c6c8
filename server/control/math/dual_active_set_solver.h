// The quadratic program (QP) solver of all planners.
#pragma once

#include <span>
#include <vector>

#include "server/control/math/types.h"

namespace fpd::control {

// lower ≤ z[index] - z[subtracted_index] ≤ upper, or a bound on z[index] alone.
struct LinearBound {
  static constexpr Index kNoIndex = -1;

  Index index = 0;
  Index subtracted_index = kNoIndex;
  double lower = 0;
  double upper = 0;
};

// The dual active-set method of Goldfarb and Idnani (1983). It starts at the unconstrained minimum
// and adds one violated constraint at a time, so its work grows with the number of active ones.
// An object keeps only storage between calls.
class DualActiveSetSolver {
 public:
  // Minimizes  ½ (z - z₀)'H (z - z₀)  subject to `bounds`, where z₀ is `z` on entry and H is the
  // inverse of `inverse_hessian`. Returns false, with `z` unspecified, if it finds no solution.
  // An active bound on a single variable holds exactly.
  bool SolveProblem(const Matrix& inverse_hessian, std::span<const LinearBound> bounds, Vector& z);

 private:
  // One side of a LinearBound:  sign (z[index] - z[subtracted_index]) ≥ limit.
  struct Inequality {
    double Evaluate(const double* z) const {
      return sign * (z[index] - (subtracted_index < 0 ? 0 : z[subtracted_index]));
    }

    Index index = 0;
    Index subtracted_index = LinearBound::kNoIndex;
    double sign = 0;  // 1 for a lower bound, -1 for an upper bound.
    double limit = 0;
    double multiplier = 0;
  };

  static bool FindViolatedConstraint(const Matrix& inverse_hessian,
                                     std::span<const LinearBound> bounds, const Vector& z,
                                     Inequality& violated);
  bool AddConstraint(const Matrix& inverse_hessian, Inequality constraint, Vector& z);
  double ComputeDualDirection(const Inequality& constraint);
  void DropConstraint(Index position);

  std::vector<Inequality> active_set_;
  Matrix directions_;      // H⁻¹N, where the columns of N are the normals of the active set.
  Matrix factor_;          // The upper triangular R with R'R = N'H⁻¹N.
  Vector direction_;       // H⁻¹n, for the normal n of the constraint that is being added.
  Vector dual_direction_;  // The decrease of each active multiplier per unit of that constraint's.
};

}  // namespace fpd::control
