// The discrete algebraic Riccati equation, which gives FPD's rule for a linear-Gaussian plant.
#pragma once

#include <absl/status/statusor.h>

#include "server/control/math/signal_names.h"
#include "server/control/math/types.h"

namespace fpd::control {

// The cost of one step, ½ (x'W x + 2 x'N a + a'U a), with U > 0 and [W N; N' U] ≥ 0.
struct QuadraticStageCost {
  Matrix W;  // States by states.
  Matrix U;  // Actions by actions.
  Matrix N;  // States by actions, or empty for zero.
};

// The cost-to-go is ½ x'P x under the rule a ~ N(-gain x, covariance).
struct RiccatiSolution {
  Matrix P;
  Matrix gain;        // L = Q (B'P A + N').
  Matrix covariance;  // Q = (U + B'P B)⁻¹.
};

// Returns the solution of  P = W + A'P A - L'Q⁻¹L  for which A - B L is stable, by the
// structure-preserving doubling algorithm. The iteration count is bounded, and both the residual
// and the stability are verified. If there is no such solution, the error starts with "no
// stabilising Riccati solution" and names the uncontrollable or unobservable mode.
absl::StatusOr<RiccatiSolution> SolveRiccati(const Matrix& A, const Matrix& B,
                                             const QuadraticStageCost& cost,
                                             const SignalNames& state_names = {});

// One step of the Riccati recursion: returns the solution one step before the cost-to-go is
// ½ x'P x. Fails only on overflow.
absl::StatusOr<RiccatiSolution> StepRiccati(const Matrix& A, const Matrix& B,
                                            const QuadraticStageCost& cost, const Matrix& P);

}  // namespace fpd::control
