#include "server/control/math/linear_algebra.h"

#include <gmock/gmock.h>

#include <cmath>

#include "proto/support/status.h"
#include "server/control/math/dense.h"
#include "tests/support/control/matrix_helpers.h"

namespace fpd::control {
namespace {

using testing::HasSubstr;

TEST(LinearAlgebra, SolvesSystemsThatRequirePivoting) {
  NormalGenerator noise;
  for (const Index n : {2, 3, 4, 5, 9, 31, 70}) {
    Matrix A = noise(n, n);
    A(0, 0) = 0;
    const Matrix X = noise(n, 1 + n / 2);
    EXPECT_TRUE(IsNear(SolveLinearSystem(A, Multiply(A, X)), X, 1e-10)) << n;
  }
  EXPECT_FALSE(SolveLinearSystem(Matrix::Ones(2, 2), MakeIdentity(2)).allFinite());
}

TEST(LinearAlgebra, InvertsOnlyPositiveDefiniteMatrices) {
  const Matrix S{{4, 2}, {2, 3}};
  const Matrix inverse = Matrix{{3, -2}, {-2, 4}} / 8;
  EXPECT_TRUE(IsNear(InvertPositiveDefinite(S).value(), inverse));
  EXPECT_TRUE(IsNear(SolvePositiveDefinite(S, MakeIdentity(2)).value(), inverse));
  EXPECT_FALSE(InvertPositiveDefinite(Matrix{{1, 2}, {2, 1}}));
  EXPECT_FALSE(FactorCholesky(MakeScalar(NAN)));
}

TEST(LinearAlgebra, HandlesRankDeficientMatrices) {
  const Matrix A{{1, 1}, {2, 2}};
  EXPECT_TRUE(IsNear(SolveLeastSquares(A, MakeVector({2, 4})), MakeVector({1, 1})));
  EXPECT_TRUE(IsNear(ComputeNullSpace(A).cwiseAbs(), MakeVector({1, 1}) / std::sqrt(2)));
  const Matrix factor = FactorSemidefinite(MakeDiagonal({1e-20, 0, 1e20}));
  EXPECT_EQ(factor.rows(), 2);
  EXPECT_NEAR(factor.col(0).norm(), 1e-10, 1e-20);
}

TEST(LinearAlgebra, DistinguishesStableFromMarginallyStable) {
  EXPECT_TRUE(IsStable(Matrix{{1 - 1e-9, 1e6}, {0, 0.5}}));
  EXPECT_FALSE(IsStable(Matrix{{0.6, 0.8}, {-0.8, 0.6}}));
  EXPECT_FALSE(IsStable(MakeScalar(NAN)));
  EXPECT_TRUE(IsNear(SolveLyapunov(MakeScalar(0.9), MakeScalar(0.19)).value(), MakeScalar(1)));
  EXPECT_FALSE(SolveLyapunov(MakeScalar(1), MakeScalar(1)));
}

TEST(LinearAlgebra, ExponentialMatchesClosedForms) {
  const Matrix rotation{{std::cos(20), std::sin(20)}, {-std::sin(20), std::cos(20)}};
  EXPECT_TRUE(IsNear(ComputeMatrixExponential(Matrix{{0, 20}, {-20, 0}}), rotation, 1e-13));
  EXPECT_TRUE(IsNear(ComputeMatrixExponential(MakeDiagonal({-1e9, -1e-3})),
                     MakeDiagonal({0, std::exp(-1e-3)}), 1e-14));
}

// The fast mode forces about 30 squarings, each of which doubles the error of the slow mode unless
// the algorithm squares exp(A) - I.
TEST(LinearAlgebra, ExponentialKeepsTheSlowModeOfAStiffModelAccurate) {
  constexpr double kFastRate = 1e9;
  constexpr double kSlowRate = 1e-3;
  const Matrix A{{-kSlowRate, 1}, {0, -kFastRate}};
  const double slow_decay = std::exp(-kSlowRate);
  const Matrix expected{{slow_decay, slow_decay / (kFastRate - kSlowRate)}, {0, 0}};
  EXPECT_TRUE(IsNear(ComputeMatrixExponential(A), expected, 1e-14));
}

TEST(LinearAlgebra, DefinitenessChecksTolerateOnlyRoundOff) {
  EXPECT_TRUE(CheckDefinite(Matrix{{2000, 300.00000000000006}, {300, 1000}}, "W").ok());
  EXPECT_TRUE(CheckDefinite(MakeDiagonal({1e-30, 1e30}), "W").ok());
  EXPECT_TRUE(CheckSemidefinite(Matrix{{1, 1}, {1, 1 - 1e-15}}, "W").ok());
  EXPECT_TRUE(CheckSemidefinite(MakeDiagonal({1, -1e-17}), "W").ok());
  EXPECT_THAT(GetErrorMessage(CheckSemidefinite(Matrix{{2, 1}, {0, 1}}, "W").status()),
              HasSubstr("W is not symmetric"));
  for (const Matrix& negative : {MakeScalar(-0.1), MakeDiagonal({1e9, -0.1})}) {
    EXPECT_THAT(GetErrorMessage(CheckSemidefinite(negative, "W").status()),
                HasSubstr("W is not positive semidefinite"));
  }
  EXPECT_THAT(GetErrorMessage(CheckDefinite(Matrix{{4, 2}, {2, 1}}, "U").status()),
              HasSubstr("U is not positive definite"));
}

}  // namespace
}  // namespace fpd::control
