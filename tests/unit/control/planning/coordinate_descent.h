// An independent solver of box-constrained QPs, as a test oracle.
#pragma once

#include <algorithm>
#include <cmath>

#include "server/control/math/dense.h"
#include "tests/support/control/matrix_helpers.h"

namespace fpd::control {

// Minimizes ½ z'H z over z = (v, 1), subject to |v[i]| ≤ bounds[i].
inline Vector MinimizeByCoordinateDescent(const Matrix& H, const Vector& bounds) {
  const Index size = H.rows() - 1;
  Vector z = Vector::Unit(size + 1, size);
  Vector gradient = H.col(size);
  for (double total_change = 1; total_change > 1e-9;) {
    total_change = 0;
    for (Index i = 0; i < size; ++i) {
      const double change = std::clamp(z[i] - gradient[i] / H(i, i), -bounds[i], bounds[i]) - z[i];
      z[i] += change;
      AddProduct(gradient, H.col(i), MakeScalar(change));
      total_change += std::abs(change);
    }
  }
  return z.head(size);
}

}  // namespace fpd::control
