#include "server/control/strategy/approximate/approximate.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "proto/support/status.h"
#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/math/riccati.h"
#include "server/control/planning/linear/linear_mpc_planner.h"
#include "server/control/problem/tracking_cost.h"

namespace fpd::control {
namespace {

// Returns 0 unless `matrix` is positive definite.
double ComputeLogDeterminant(const Matrix& matrix) {
  const std::optional<Matrix> factor = FactorCholesky(matrix);
  return factor ? 2 * factor->diagonal().array().log().sum() : 0;
}

// Learns the value function  h(x) = ½ (ln|Θ| + x'Θ⁻¹x),  with Θ = V / ν, as in section 4 of Kárný's
// paper; the manual's page on the method lists our corrections. The paper regulates to zero without
// limits. Here x is the deviation from the equilibrium, and linear MPC supplies that equilibrium,
// the preview feedforward and the constrained actions.
class ApproximateStrategy final : public Strategy {
 public:
  explicit ApproximateStrategy(const StrategyConfig& config)
      : dynamics_(config.dynamics),
        model_(dynamics_->model()),
        forgetting_(config.options.forgetting.value_or(1)),
        scatter_(Matrix::Identity(model_.A.rows(), model_.A.rows())),
        equilibrium_(Vector::Zero(model_.A.rows())) {}

  absl::Status SetIdeal(const Ideal& ideal) override {
    QuadraticStageCost cost = ExpandDivergence(model_, Divergence(ideal));
    const Matrix zero = Matrix::Zero(equilibrium_.size(), equilibrium_.size());
    FPD_ASSIGN_OR_RETURN(RiccatiSolution greedy, StepRiccati(model_.A, model_.B, cost, zero));
    FPD_RETURN_IF_ERROR(planner_.SetProblem(
        {.dynamics = dynamics_,
         .cost = std::make_shared<TrackingCost>(dynamics_->GetStateLayout(), ideal)}));
    log_precision_ratio_ =
        ComputeLogDeterminant(cost.U) - ComputeLogDeterminant(ideal.action.precision);
    greedy_cost_hessian_ = std::move(greedy.P);
    stage_cost_ = std::move(cost);
    return absl::OkStatus();
  }

  void ObserveTransition(const Transition& transition) override {
    const Vector x = transition.state - equilibrium_;
    const Vector next_x = transition.next_state - equilibrium_;
    // h(x) + φ(x), where  φ(x) = -½ [ln|I + qB'R⁻¹B| + x'A'(R + BqB')⁻¹A x],  for any ideal.
    const double expected_next_value =
        EvaluateValue(x) -
        (log_precision_ratio_ + x.dot(Multiply(greedy_cost_hessian_, x).col(0))) / 2;
    if (!std::isfinite(expected_next_value + next_x.squaredNorm())) return;
    // 1 / α is the expectation of a positive quantity.
    value_offset_ = std::max(value_offset_, 1 - expected_next_value);
    sample_weight_ = 1 / std::max(value_offset_ + expected_next_value, 1.0);
    AddProduct(scatter_, next_x, next_x.transpose(), sample_weight_);
    degrees_of_freedom_ += sample_weight_;
    value_offset_ = std::max(value_offset_, -EvaluateValue(next_x));

    // Stabilized forgetting, toward the prior V = I, ν = 1, c = 1.
    scatter_ *= forgetting_;
    scatter_.diagonal().array() += 1 - forgetting_;
    degrees_of_freedom_ = forgetting_ * degrees_of_freedom_ + (1 - forgetting_);
    value_offset_ = forgetting_ * value_offset_ + (1 - forgetting_);
  }

  void ComputePolicy(const DecisionContext& context, Policy& policy) override {
    planner_.ComputePolicy(context, policy);
    equilibrium_ = planner_.ComputeEquilibriumState();
    if (!UpdateRule()) {
      policy.SetStatus(
          DecisionStatus::kFallbackPolicy,
          gain_.size() > 0
              ? "the learned rule would destabilize the model; using the last stable rule"
              : "the learned rule would destabilize the model; using the exact rule");
    }
    policy.diagnostics.values = {
        {"alpha", sample_weight_}, {"nu", degrees_of_freedom_}, {"c", value_offset_}};
    if (gain_.size() == 0) return;

    const Matrix gain_change = gain_ - policy.rule.gain;
    const Vector unconstrained_action =
        policy.rule.offset - Multiply(policy.rule.gain, context.state);
    policy.rule.gain = gain_;
    policy.rule.covariance = covariance_;
    AddProduct(policy.rule.offset, gain_change, equilibrium_);
    // While a constraint is active, the MPC action stands.
    if (!policy.mean.isApprox(unconstrained_action, 1e-9)) return;
    AddProduct(policy.mean, gain_change, equilibrium_ - context.state);
    ClampAction(context.limits, context.previous_action, policy.mean);
  }

  const LinearModel* GetLinearModel() const override { return &model_; }

  void SerializeState(Archive& archive) override {
    archive.SerializeField("approximate.scatter", scatter_);
    archive.SerializeField("approximate.count", degrees_of_freedom_);
    archive.SerializeField("approximate.level", value_offset_);
    archive.SerializeField("approximate.weight", sample_weight_);
    archive.SerializeField("approximate.rest", equilibrium_);
    archive.SerializeField("approximate.gain", gain_);
    archive.SerializeField("approximate.covariance", covariance_);
  }

 private:
  double EvaluateValue(const Vector& x) const {
    const Matrix theta = scatter_ / degrees_of_freedom_;
    return (ComputeLogDeterminant(theta) + x.dot(SolveLinearSystem(theta, x).col(0))) / 2;
  }

  // Adopts the greedy rule for the learned value function, unless it would destabilize the model.
  bool UpdateRule() {
    const std::optional<Matrix> value_hessian =
        InvertPositiveDefinite(scatter_ / degrees_of_freedom_);
    if (!value_hessian) return false;
    absl::StatusOr<RiccatiSolution> rule =
        StepRiccati(model_.A, model_.B, stage_cost_, *value_hessian);
    if (!rule.ok() || !IsStable(model_.A - Multiply(model_.B, rule->gain))) return false;
    gain_ = std::move(rule->gain);
    covariance_ = std::move(rule->covariance);
    return true;
  }

  const std::shared_ptr<const LinearDynamics> dynamics_;
  const LinearModel& model_;
  const double forgetting_;
  LinearMpcPlanner planner_;
  QuadraticStageCost stage_cost_;
  Matrix greedy_cost_hessian_;      // Of the minimum cost of one step from x.
  double log_precision_ratio_ = 0;  // ln|I + qB'R⁻¹B|

  Matrix scatter_;                 // V
  double degrees_of_freedom_ = 1;  // ν
  double value_offset_ = 1;        // c
  double sample_weight_ = 0;       // The latest α.
  Vector equilibrium_;
  Matrix gain_;  // Of the latest stabilizing learned rule; empty until there is one.
  Matrix covariance_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Strategy>> CreateApproximateStrategy(const StrategyConfig& config) {
  if (config.dynamics->model().noise.isZero(0)) {
    return MakeFailedPreconditionError(
        "session.strategy: approximate needs environment.model.noise");
  }
  if (config.options.horizon) {
    return MakeInvalidArgumentError(
        "session.horizon: is not supported by the approximate strategy; omit it (it is {})",
        *config.options.horizon);
  }
  auto strategy = std::make_unique<ApproximateStrategy>(config);
  FPD_RETURN_IF_ERROR(strategy->SetIdeal(config.ideal));
  return strategy;
}

}  // namespace fpd::control
