#include "server/control/math/riccati.h"

#include <gmock/gmock.h>

#include <cmath>
#include <string>

#include "proto/support/status.h"
#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "tests/support/control/matrix_helpers.h"

namespace fpd::control {
namespace {

Matrix SolveGain(const Matrix& A, const Matrix& B, const Matrix& W) {
  const auto solution = SolveRiccati(A, B, {W, MakeIdentity(B.cols())});
  EXPECT_TRUE(solution.ok()) << solution.status();
  return solution.ok() ? solution->gain : Matrix();
}

std::string GetSolverError(const Matrix& A, const Matrix& B, const Matrix& W) {
  return GetErrorMessage(SolveRiccati(A, B, {W, MakeIdentity(B.cols())}).status());
}

Matrix MakeIntegratorChain(Index n) {
  Matrix A = MakeIdentity(n);
  A.diagonal(1).setOnes();
  return A;
}

TEST(Riccati, SolvesSingularAndIllConditionedCases) {
  EXPECT_TRUE(IsNear(SolveGain(Matrix{{0, 1}, {0, 0}}, MakeVector({0, 1}), MakeIdentity(2)),
                     Matrix{{0, 0}}));
  EXPECT_TRUE(IsNear(SolveGain(MakeScalar(2), MakeScalar(1), MakeScalar(0)), MakeScalar(1.5)));
  EXPECT_TRUE(IsNear(SolveGain(Matrix{{0.5, 1}, {0, 0}}, MakeVector({0, 1}), MakeIdentity(2)),
                     Matrix{{0.0930703, 0.1861407}}, 1e-7));
  EXPECT_TRUE(IsNear(SolveGain(MakeScalar(1), MakeScalar(0.001), MakeScalar(1)),
                     MakeScalar(0.9995001), 1e-7));
  EXPECT_TRUE(IsNear(SolveGain(MakeScalar(0.5), MakeScalar(0), MakeScalar(0)), MakeScalar(0)));
  // These two modes average to 1, like a repeated eigenvalue that round-off has split.
  EXPECT_TRUE(
      IsNear(SolveGain(MakeDiagonal({1.0002, 0.9998}), MakeVector({1, 1}), MakeDiagonal({0, 0})),
             Matrix{{1.0002 - 1 / 1.0002, 0}}));
}

TEST(Riccati, MatchesTheScalarClosedFormOverAllScales) {
  for (const double a : {0.1, 0.999, 1.0, 1.001, 30.0}) {
    for (const double b : {1e-5, 1.0, 1e5}) {
      for (const double w : {1e-8, 1.0, 1e8}) {
        // g = b² P solves g² + (1 - a² - w b²) g - w b² = 0.
        const double c = w * b * b;
        const double half = ((a - 1) * (a + 1) + c) / 2;
        const double root = std::sqrt(half * half + c);
        const double g = half > 0 ? half + root : c / (root - half);
        EXPECT_TRUE(
            IsNear(SolveGain(MakeScalar(a), MakeScalar(b), MakeScalar(w)) * b * (1 + g) / (a * g),
                   MakeScalar(1), 1e-6))
            << a << " " << b << " " << w;
      }
    }
  }
}

TEST(Riccati, MatchesTheRiccatiRecursionUnderStateScaling) {
  NormalGenerator noise;
  for (int trial = 0; trial < 200; ++trial) {
    const Index n = 1 + trial % 9;
    const Index m = 1 + trial % 4;
    const Matrix A = noise(n, n) / std::sqrt(n);
    const Matrix B = noise(n, m);
    const Matrix factor = noise(n + m, 1 + trial % 3);
    const Matrix H = Multiply(factor, factor.transpose());
    const QuadraticStageCost cost{
        H.topLeftCorner(n, n), H.bottomRightCorner(m, m) + MakeIdentity(m), H.topRightCorner(n, m)};
    RiccatiSolution reference{.P = MakeIdentity(n)};
    for (int i = 0; i < 1000; ++i) reference = StepRiccati(A, B, cost, reference.P).value();

    const Matrix T = Vector((3 * noise(n)).array().exp()).asDiagonal();  // x = T z
    const auto scaled = SolveRiccati(SolveLinearSystem(T, Multiply(A, T)), SolveLinearSystem(T, B),
                                     {ApplyCongruence(T, cost.W), cost.U, Multiply(T, cost.N)});
    ASSERT_TRUE(scaled.ok()) << trial << scaled.status();
    EXPECT_TRUE(
        IsNear(SolveLinearSystem(T, scaled->gain.transpose()), reference.gain.transpose(), 1e-7))
        << trial;
  }
}

TEST(Riccati, StabilizesNearlyUncontrollableSingleInputPlants) {
  NormalGenerator noise;
  for (const Index n : {10, 20, 30, 40}) {
    const Matrix A = 1.2 * noise(n, n) / std::sqrt(n);
    const Matrix B = noise(n);
    const Matrix gain = SolveGain(A, B, MakeIdentity(n));
    ASSERT_EQ(gain.cols(), n);
    EXPECT_LT(ComputeSpectralRadius(A - Multiply(B, gain)), 1);
  }
}

TEST(Riccati, ErrorNamesTheUnobservableOrUncontrollableMode) {
  EXPECT_EQ(GetSolverError(MakeDiagonal({1, 0}), MakeIdentity(2), MakeDiagonal({0, 1})),
            "no stabilising Riccati solution: eigenvalue 1 (dominant state 1) is on the unit "
            "circle and unobservable through ideal.state.precision; give an output that depends on "
            "state 1 a positive precision or set session.horizon");
  const QuadraticStageCost cost{MakeDiagonal({0, 1}), MakeIdentity(2)};
  EXPECT_EQ(
      GetErrorMessage(
          SolveRiccati(MakeDiagonal({1, 0}), MakeIdentity(2), cost, {"angle", "rate"}).status()),
      "no stabilising Riccati solution: eigenvalue 1 (dominant state 'angle') is on the unit "
      "circle and unobservable through ideal.state.precision; give 'angle' a positive precision or "
      "set session.horizon");
  EXPECT_EQ(GetSolverError(MakeDiagonal({0.5, 3, 2}), MakeVector({0, 1, 0}), MakeIdentity(3)),
            "no stabilising Riccati solution: eigenvalue 2 (dominant state 3) is on or outside the "
            "unit circle and uncontrollable; check environment.model.B");
  EXPECT_THAT(
      GetSolverError(Matrix{{0.6, 0.8}, {-0.8, 0.6}}, MakeVector({0, 1}), MakeDiagonal({0, 0})),
      testing::HasSubstr("0.6 ± 0.8i"));
}

TEST(Riccati, RejectsUnobservableIntegratorsInAnyCoordinates) {
  NormalGenerator noise;
  for (int trial = 0; trial < 400; ++trial) {
    const Index n = 2 + trial % 4;
    Matrix W = MakeIdentity(n);
    W.leftCols(1 + trial / 4 % n).setZero();
    const Matrix T = MakeIdentity(n) + 0.3 * noise(n, n);
    EXPECT_THAT(GetSolverError(SolveLinearSystem(T, Multiply(MakeIntegratorChain(n), T)),
                               SolveLinearSystem(T, MakeIdentity(n).rightCols(1)),
                               ApplyCongruence(T.transpose(), W)),
                testing::HasSubstr("unobservable through"))
        << trial;
  }
}

}  // namespace
}  // namespace fpd::control
