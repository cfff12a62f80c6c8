// Both planners, on dynamics, costs and constraints that neither was written for.

#include <numbers>

#include "server/control/planning/linear/linear_mpc_planner.h"
#include "server/control/planning/nonlinear/multi_start_ilqr_planner.h"
#include "server/control/problem/tracking_cost.h"
#include "tests/unit/control/planning/coordinate_descent.h"
#include "tests/unit/control/planning/planner_fixture.h"

namespace fpd::control {
namespace {

// A box of ±10 with unit scales, whose only sample is the origin.
std::shared_ptr<const OperatingRegion> MakeRegion(const StateLayout& layout) {
  const Index size = layout.stage_size();
  return std::make_shared<OperatingRegion>(
      OperatingRegion{.standardizer = {Vector::Zero(size), Vector::Ones(size)},
                      .min = Vector::Constant(size, -10),
                      .max = Vector::Constant(size, 10),
                      .sample_stages = RowMatrix::Zero(1, size),
                      .sample_increments = RowMatrix::Zero(1, layout.signals.output_count)});
}

// Limits every action to ±bound from `first_step` on.
class DelayedActionBound final : public Constraint {
 public:
  DelayedActionBound(Index first_step, double bound) : first_step_(first_step), bound_(bound) {}

  Index GetFirstConstantStep() const override { return first_step_; }
  void TightenLimits(Index step, ActionLimits& limits) const override {
    if (step < first_step_) return;
    limits.min = limits.min.cwiseMax(-bound_);
    limits.max = limits.max.cwiseMin(bound_);
  }

 private:
  Index first_step_;
  double bound_;
};

template <typename PlannerType>
class AnyPlanner : public testing::Test {
 protected:
  // Returns the first action on a random two-action problem, and that of the batch optimum.
  std::pair<Vector, Vector> SolveRandomProblem(uint64_t seed, std::optional<int> horizon,
                                               std::optional<double> later_bound) {
    constexpr Index kFirstBoundedStep = 2;
    NormalGenerator random(seed);
    const Matrix A = 0.3 * random(3, 3);
    const LinearModel model = MakeModel(A, random(3, 2));
    const StateLayout layout = StateLayout::CreateForLags({3, 2, 0}, 1);
    Ideal ideal = MakeIdeal(MakeDiagonal({2, 1, 3}), Matrix{{1, 0.2}, {0.2, 3}});
    ideal.action.mean = Vector::Zero(2);
    ideal.action.feedback = 0.1 * random(2, 3);
    const Regularizer regularizer{.jacobian = 0.3 * random(2, 5), .target = Vector::Zero(2)};
    ControlProblem problem{.dynamics = std::make_shared<LinearDynamics>(layout, model),
                           .cost = std::make_shared<TrackingCost>(layout, ideal, regularizer),
                           .horizon = horizon,
                           .region = MakeRegion(layout)};
    const PlannerQuery query{
        .state = 3 * random(3), .setpoint = Vector::Zero(3), .limits = CreateUnboundedLimits(2)};
    const Index step_count = horizon.value_or(30);
    Vector bounds = Vector::Constant(2 * step_count, INFINITY);
    if (later_bound) {
      problem.constraints = {std::make_shared<DelayedActionBound>(kFirstBoundedStep, *later_bound)};
      bounds.tail(2 * (step_count - kFirstBoundedStep)).setConstant(*later_bound);
    }
    const QuadraticCost cost{
        ideal, Multiply(regularizer.jacobian.transpose(), regularizer.jacobian), Vector::Zero(5)};
    const Matrix H = BuildBatchHessian(model, cost, query, step_count);

    PlannerType planner;
    EXPECT_TRUE(planner.SetProblem(problem).ok());
    return {query.ComputePolicy(planner).mean, MinimizeByCoordinateDescent(H, bounds).head(2)};
  }
};

using PlannerTypes = testing::Types<LinearMpcPlanner, MultiStartIlqrPlanner>;
TYPED_TEST_SUITE(AnyPlanner, PlannerTypes);

TYPED_TEST(AnyPlanner, MatchesBatchOptimumOnLinearDynamics) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const auto [actual, expected] =
        this->SolveRandomProblem(seed, seed % 2 == 0 ? std::optional(6) : std::nullopt, {});
    EXPECT_TRUE(IsNear(actual, expected, 1e-6)) << seed;
  }
}

TYPED_TEST(AnyPlanner, AnticipatesLaterConstraint) {
  int affected_count = 0;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const auto [actual, expected] = this->SolveRandomProblem(seed, 6, 0.01);
    EXPECT_TRUE(IsNear(actual, expected, 2e-3)) << seed;
    affected_count += IsNear(this->SolveRandomProblem(seed, 6, {}).second, expected, 2e-3) ? 0 : 1;
  }
  EXPECT_GT(affected_count, 0);
}

// An inverted pendulum with state (angle from upright, angular velocity), by Euler's method.
class PendulumDynamics final : public Dynamics {
 public:
  static constexpr double kSampleTime = 0.05;
  static constexpr double kGravity = 9.81;

  const StateLayout& GetStateLayout() const override { return layout_; }
  bool IsLinear() const override { return false; }
  std::unique_ptr<Workspace> CreateWorkspace() const override {
    auto workspace = std::make_unique<Workspace>();
    workspace->jacobian = RowMatrix{{1, kSampleTime, 0}, {0, 1, kSampleTime}};
    return workspace;
  }
  void PredictState(const ConstVectorRef& stage, Workspace& workspace,
                    VectorRef next_state) const override {
    next_state << stage[0] + kSampleTime * stage[1],
        stage[1] + kSampleTime * (kGravity * std::sin(stage[0]) + stage[2]);
    workspace.jacobian(1, 0) = kSampleTime * kGravity * std::cos(stage[0]);
  }
  void LinearizeDynamics(const ConstVectorRef& stage, Workspace& workspace,
                         LinearModel& model) const override {
    Vector next_state(2);
    PredictState(stage, workspace, next_state);
    const Matrix jacobian = workspace.jacobian;
    model = BuildLinearModel(layout_, jacobian, next_state - Multiply(jacobian, stage));
  }

 private:
  StateLayout layout_ = StateLayout::CreateForLags({2, 1, 0}, 1);
};

class AnalyticPendulum : public testing::Test {
 protected:
  std::shared_ptr<const Dynamics> dynamics_ = std::make_shared<PendulumDynamics>();
  ControlProblem problem_{
      .dynamics = dynamics_,
      .cost = std::make_shared<TrackingCost>(dynamics_->GetStateLayout(),
                                             MakeIdeal(MakeDiagonal({10, 1}), MakeScalar(0.1))),
      .region = MakeRegion(dynamics_->GetStateLayout())};
};

TEST_F(AnalyticPendulum, IlqrHoldsTiltedSetpointWithGravityTorque) {
  constexpr double kAngle = std::numbers::pi / 6;
  MultiStartIlqrPlanner planner;
  ASSERT_TRUE(planner.SetProblem(problem_).ok());
  PlannerQuery query{.state = MakeVector({-0.6, 0}),
                     .setpoint = MakeVector({kAngle, 0}),
                     .limits = {MakeVector({-8}), MakeVector({8}), MakeVector({INFINITY})}};
  const auto workspace = dynamics_->CreateWorkspace();
  for (; query.step < 200; ++query.step) {
    query.previous_action = query.ComputePolicy(planner).mean;
    ASSERT_LE(std::abs(query.previous_action[0]), 8);
    const Vector stage = MakeVector({query.state[0], query.state[1], query.previous_action[0]});
    dynamics_->PredictState(stage, *workspace, query.state);
  }
  EXPECT_TRUE(IsNear(query.state, query.setpoint, 1e-3));
  EXPECT_NEAR(query.previous_action[0], -PendulumDynamics::kGravity * std::sin(kAngle), 1e-2);
}

TEST_F(AnalyticPendulum, PlannersRejectUnsupportedProblems) {
  EXPECT_THAT(GetErrorMessage(LinearMpcPlanner().SetProblem(problem_)),
              testing::HasSubstr("requires a linear model"));
  problem_.region = nullptr;
  EXPECT_THAT(GetErrorMessage(MultiStartIlqrPlanner().SetProblem(problem_)),
              testing::HasSubstr("requires an operating region"));
}

}  // namespace
}  // namespace fpd::control
