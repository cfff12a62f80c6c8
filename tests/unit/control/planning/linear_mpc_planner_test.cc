#include "server/control/planning/linear/linear_mpc_planner.h"

#include "server/control/math/linear_algebra.h"
#include "tests/unit/control/planning/coordinate_descent.h"
#include "tests/unit/control/planning/planner_fixture.h"

namespace fpd::control {
namespace {

// Random problems, in which each bit of the parameter enables a feature.
class RandomLinearProblem : public testing::TestWithParam<int> {
 protected:
  RandomLinearProblem() {
    model_.E = random_(3);
    model_.constant = random_(3);
    model_.C = random_(2, 3);
    cost_.ideal.action.mean = random_(2);
    query_.disturbances = random_(1);
    query_.bias = random_(3);
    if ((GetParam() & 1) != 0) horizon_ = 6;
    if ((GetParam() & 2) != 0) cost_.ideal.state.feedback = 0.3 * random_(2, 2);
    if ((GetParam() & 4) != 0) query_.preview = random_(GetParam() / 2, 2);
    if ((GetParam() & 8) != 0) {
      cost_.ideal.action.feedback = 0.1 * random_(2, 2);
      cost_.penalty_hessian = 0.1 * ApplyCongruence(random_(5, 5), MakeIdentity(5));
      cost_.penalty_gradient = random_(5);
    }
  }

  Policy ComputePolicy() {
    LinearMpcPlanner planner;
    EXPECT_TRUE(planner.SetLqrProblem({model_, cost_, horizon_}).ok());
    return query_.ComputePolicy(planner);
  }
  Matrix BuildHessian() { return BuildBatchHessian(model_, cost_, query_, horizon_.value_or(40)); }

  NormalGenerator random_{static_cast<uint64_t>(GetParam())};
  LinearModel model_ = MakeModel(0.25 * random_(3, 3), random_(3, 2));
  QuadraticCost cost_{MakeIdeal(Matrix{{2, 0.5}, {0.5, 1}}, Matrix{{1, 0.2}, {0.2, 3}})};
  std::optional<int> horizon_;
  PlannerQuery query_{
      .state = 5 * random_(3), .setpoint = random_(2), .limits = CreateUnboundedLimits(2)};
};

TEST_P(RandomLinearProblem, RuleIsMarginalOfBatchSolution) {
  const Matrix H = BuildHessian();
  const Index size = H.rows() - 1;
  const Matrix covariance = InvertPositiveDefinite(H.topLeftCorner(size, size)).value();
  const Policy policy = ComputePolicy();
  EXPECT_TRUE(IsNear(policy.mean, -Multiply(covariance, H.col(size).head(size)).topRows(2), 1e-7));
  EXPECT_TRUE(IsNear(policy.rule.covariance, covariance.topLeftCorner(2, 2), 1e-7));
}

TEST_P(RandomLinearProblem, MeanIsFirstActionOfConstrainedOptimum) {
  const double bound = 0.7 * ComputePolicy().mean.cwiseAbs().maxCoeff();
  query_.limits.min.setConstant(-bound);
  query_.limits.max.setConstant(bound);
  const Matrix H = BuildHessian();
  const Vector expected = MinimizeByCoordinateDescent(H, Vector::Constant(H.rows() - 1, bound));
  EXPECT_TRUE(IsNear(ComputePolicy().mean, expected.head(2), 2e-3));
}

INSTANTIATE_TEST_SUITE_P(LinearMpcPlanner, RandomLinearProblem, testing::Range(0, 16));

Policy ComputePolicyAtSetpoint(const LinearModel& model, const Ideal& ideal, const Vector& setpoint,
                               const ActionLimits& limits, std::optional<int> horizon = {}) {
  LinearMpcPlanner planner;
  EXPECT_TRUE(planner.SetLqrProblem({model, {ideal}, horizon}).ok());
  return PlannerQuery{.state = setpoint, .setpoint = setpoint, .limits = limits}.ComputePolicy(
      planner);
}

TEST(LinearMpcPlanner, HoldsSetpointWithSmallestFeasibleAction) {
  const LinearModel model = MakeModel(MakeScalar(0.5), Matrix{{1, 1}});
  const Ideal ideal = MakeIdeal(MakeScalar(1), MakeDiagonal({1, 4}));
  ActionLimits limits = CreateUnboundedLimits(2);
  EXPECT_TRUE(IsNear(ComputePolicyAtSetpoint(model, ideal, MakeScalar(10), limits).mean,
                     MakeVector({4, 1})));
  limits.max = MakeVector({3, 3});
  const Policy reallocated = ComputePolicyAtSetpoint(model, ideal, MakeScalar(10), limits);
  EXPECT_TRUE(IsNear(reallocated.mean, MakeVector({3, 2}), 1e-5));
  EXPECT_EQ(reallocated.status, DecisionStatus::kOk);
  const Policy saturated = ComputePolicyAtSetpoint(model, ideal, MakeScalar(13), limits);
  EXPECT_TRUE(IsNear(saturated.mean, MakeVector({3, 3}), 1e-5));
  EXPECT_EQ(saturated.status, DecisionStatus::kUnreachable);
}

TEST(LinearMpcPlanner, ReportsSetpointThatIsNoSteadyState) {
  const LinearModel cart = MakeModel(Matrix{{1, 0.1}, {0, 0.9}}, MakeVector({0, 1}));
  const Ideal ideal = MakeIdeal(MakeIdentity(2), MakeScalar(1));
  const ActionLimits limits = CreateUnboundedLimits(1);
  EXPECT_EQ(ComputePolicyAtSetpoint(cart, ideal, MakeVector({3, 0}), limits).status,
            DecisionStatus::kOk);
  EXPECT_EQ(ComputePolicyAtSetpoint(cart, ideal, MakeVector({3, 1}), limits).status,
            DecisionStatus::kUnreachable);

  const Policy constant_speed = ComputePolicyAtSetpoint(
      cart, MakeIdeal(MakeDiagonal({0, 1}), MakeScalar(1)), MakeVector({0, 2}), limits, 20);
  EXPECT_EQ(constant_speed.status, DecisionStatus::kOk);
  EXPECT_TRUE(IsNear(constant_speed.mean, MakeScalar(0.2), 1e-6));
}

TEST(LinearMpcPlanner, KeepsPreviousProblemOnFailure) {
  LinearMpcPlanner planner;
  const QuadraticCost cost{MakeIdeal(MakeScalar(0), MakeScalar(1))};
  ASSERT_TRUE(planner.SetLqrProblem({MakeModel(MakeScalar(2), MakeScalar(1)), cost}).ok());
  EXPECT_FALSE(planner.SetLqrProblem({MakeModel(MakeScalar(2), MakeScalar(0)), cost}).ok());
  EXPECT_TRUE(IsNear(planner.gain(), MakeScalar(1.5)));
}

}  // namespace
}  // namespace fpd::control
