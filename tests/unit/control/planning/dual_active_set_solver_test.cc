#include "server/control/math/dual_active_set_solver.h"

#include "server/control/math/linear_algebra.h"
#include "tests/unit/control/planning/coordinate_descent.h"

namespace fpd::control {
namespace {

TEST(DualActiveSetSolver, AgreesWithCoordinateDescent) {
  NormalGenerator random;
  DualActiveSetSolver solver;
  for (int trial = 0; trial < 60; ++trial) {
    const Index size = 1 + trial * 7 % 12;
    const Matrix H = ApplyCongruence(random(size + 1, size + 3), MakeIdentity(size + 3));
    const Matrix inverse_hessian = InvertPositiveDefinite(H.topLeftCorner(size, size)).value();
    std::vector<LinearBound> bounds(size, {.lower = -0.1, .upper = 0.1});
    for (Index i = 0; i < size; ++i) bounds[i].index = i;
    Vector z = -Multiply(inverse_hessian, H.col(size).head(size));
    ASSERT_TRUE(solver.SolveProblem(inverse_hessian, bounds, z));
    EXPECT_TRUE(IsNear(z, MinimizeByCoordinateDescent(H, Vector::Constant(size, 0.1)), 1e-6))
        << trial;
  }
}

TEST(DualActiveSetSolver, ReportsInfeasibleBounds) {
  const std::vector<LinearBound> bounds = {
      {0, LinearBound::kNoIndex, 0, 1}, {1, LinearBound::kNoIndex, 5, 6}, {1, 0, -1, 1}};
  Vector z = Vector::Zero(2);
  EXPECT_FALSE(DualActiveSetSolver().SolveProblem(MakeIdentity(2), bounds, z));
}

}  // namespace
}  // namespace fpd::control
