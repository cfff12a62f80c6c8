#include "server/control/strategy/lazy/lazy.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "proto/support/status.h"
#include "server/control/planning/linear/linear_mpc_planner.h"
#include "server/control/planning/nonlinear/multi_start_ilqr_planner.h"
#include "server/control/problem/policy_builders.h"
#include "server/control/strategy/lazy/lazy_problem.h"

namespace fpd::control {
namespace {

using WaitMode = LearnedModelProvider::WaitMode;

constexpr size_t kDiagnosticNeighborCount = 8;

// Clamps the mean of a continuous action to [lower, upper], and removes the feedback from each
// clamped entry. Returns whether any was clamped.
bool ClampPolicy(const DecisionContext& context, const ConstVectorRef& lower,
                 const ConstVectorRef& upper, Policy& policy) {
  bool is_clamped = false;
  for (Index i = 0; i < lower.size() && context.limits.choices.rows() == 0; ++i) {
    const double tolerance = 1e-9 * (upper[i] - lower[i]);
    if (policy.mean[i] >= lower[i] - tolerance && policy.mean[i] <= upper[i] + tolerance) continue;
    policy.mean[i] = policy.mean[i] < lower[i] ? lower[i] : upper[i];
    policy.rule.gain.row(i).setZero();
    policy.rule.offset[i] = policy.mean[i];
    is_clamped = true;
  }
  ProjectAction(context.limits, context.previous_action, policy.mean);
  return is_clamped;
}

class LazyStrategy final : public Strategy {
 public:
  LazyStrategy(const StrategyConfig& config, std::shared_ptr<LearnedModelProvider> provider)
      : provider_(std::move(provider)),
        horizon_(config.options.horizon),
        is_sampling_(config.options.sample),
        action_names_(config.action_names) {
    table_key_.limits = config.limits;
    AdoptIdeal(config.ideal);
  }

  absl::Status SetIdeal(const Ideal& ideal) override {
    AdoptIdeal(ideal);
    return absl::OkStatus();
  }

  void ComputePolicy(const DecisionContext& context, Policy& policy) override {
    const std::shared_ptr<const TransitionIndex> index = provider_->GetTransitionIndex();
    index->FindNeighbors(context, nearest_);
    WriteSearchDiagnostics(*index, nearest_, policy.diagnostics);
    policy.SetStatus(DecisionStatus::kOk);
    linear_model_ = nullptr;
    RefreshModel();
    if (model_ == nullptr || nearest_.neighbors.empty()) {
      Vector action = ComputeIdealAction(context, ideal());
      BackOffFromLimits(context.limits, action);
      SetConstantPolicy(context, ideal(), action, policy);
      policy.SetStatus(
          DecisionStatus::kNoSimilarState,
          fmt::format("the history's {} steps are too few for a model", index->size()));
      return;
    }
    const StateLayout& layout = model_->GetStateLayout();
    const BehaviorPolicy& behavior = model_->behavior_policy();
    const Index action_count = layout.signals.action_count;
    stage_.resize(layout.stage_size());
    stage_.head(layout.augmented_state_size()) << context.state, context.disturbances;
    policy.diagnostics.values.push_back({"model_error", model_->relative_error()});

    // A nonlinear model extrapolates poorly, whereas a logged controller leads back to the data.
    const bool is_supported = IsWithinDataSupport(*index);
    const bool must_recover = !is_supported && !model_->IsLinear() && behavior.is_closed_loop;
    if (must_recover || std::ssize(behavior.unexplored_actions) == action_count) {
      ImitateBehaviorPolicy(*index, context, policy);
    } else if (!PlanAction(context, policy)) {
      ImitateBehaviorPolicy(*index, context, policy);
      policy.SetStatus(DecisionStatus::kFallbackPolicy,
                       "planning failed at this state, so the logged controllers are followed");
    }
    if (!is_supported) {
      const OperatingRegion& region = model_->region();
      ClampPolicy(context, region.min.tail(action_count), region.max.tail(action_count), policy);
    }
    if (!behavior.unexplored_actions.empty()) ExciteUnexploredActions(context, policy);
    if (!is_supported) {
      policy.SetStatus(DecisionStatus::kNoSimilarState,
                       "the history has no similar state, so the action is extrapolated, and kept "
                       "within the range of the logged ones");
    }
  }

  const LinearModel* GetLinearModel() const override { return linear_model_; }

 private:
  const Ideal& ideal() const { return table_key_.ideal; }

  void AdoptIdeal(const Ideal& ideal) {
    table_key_.ideal = ideal;
    table_key_.setpoint = ideal.GetSetpoint();
    get_value_table_ = provider_->RequestValueTable(table_key_, WaitMode::kBlocking);
    linear_model_ = nullptr;  // It may point into the planner.
    model_ = nullptr;
    ilqr_planner_.Reset();
  }

  void RefreshModel() {
    std::shared_ptr<const LocalModelNetwork> latest = provider_->GetModel();
    if (latest == model_) return;
    model_ = std::move(latest);
    finite_horizon_planner_.reset();
    if (model_ == nullptr) return ilqr_planner_.Reset();
    // A LocalModelNetwork always has a region and no hidden states.
    ilqr_planner_.SetProblem(BuildLazyProblem(model_, ideal(), horizon_)).IgnoreError();
    ilqr_planner_.SetConstraintBackoff(ComputeConstraintBackoff(*model_));
  }

  // The index includes outliers, so the state must also be near the model's bounding box.
  bool IsWithinDataSupport(const TransitionIndex& index) const {
    const OperatingRegion& region = model_->region();
    const Vector projection = stage_.cwiseMax(region.min).cwiseMin(region.max);
    return index.IsSimilar(nearest_.neighbors.front()) &&
           region.ComputeDistance(stage_.data(), projection.data(),
                                  model_->GetStateLayout().augmented_state_size()) <= 1;
  }

  bool PlanAction(const DecisionContext& context, Policy& policy) {
    const bool is_linear = model_->IsLinear() && context.limits.choices.rows() == 0;
    if (!(is_linear ? RunLinearMpc(context, policy) : RunIlqr(context, policy))) return false;
    // The regulator's test of reachability allows for the model's error, and replaces MPC's.
    if (policy.status == DecisionStatus::kUnreachable) policy.SetStatus(DecisionStatus::kOk);
    const ProblemInstance& instance = ilqr_planner_.instance();
    const TargetParameters& target = instance.target_parameters();
    const bool is_clamped = ClampPolicy(context, target.action_min, target.action_max, policy);
    if (instance.regulator().is_unreachable()) {
      policy.SetStatus(DecisionStatus::kUnreachable,
                       "in the learned model, no action within the limits and near the logged ones "
                       "holds the setpoint");
    } else if (is_clamped) {
      policy.SetStatus(DecisionStatus::kUnexplored,
                       "the optimal action is far outside the logged range, and is clamped");
    }
    return true;
  }

  // On a linear model, the regulator's own linearization is exact.
  bool RunLinearMpc(const DecisionContext& context, Policy& policy) {
    ProblemInstance& instance = ilqr_planner_.instance();
    if (!instance.UpdateTarget(context)) return false;
    LinearMpcPlanner& stationary_planner = instance.regulator().linear_planner();
    if (horizon_ && !finite_horizon_planner_) {
      LinearMpcPlanner planner;
      const absl::Status status = planner.SetLqrProblem(
          {.model = stationary_planner.model(),
           .cost = instance.problem().cost->ApproximateCost(context.disturbances),
           .horizon = horizon_});
      if (!status.ok()) return false;
      finite_horizon_planner_ = std::move(planner);
    }
    linear_model_ = &stationary_planner.model();
    return (horizon_ ? *finite_horizon_planner_ : stationary_planner)
        .ComputePolicy(context, policy);
  }

  bool RunIlqr(const DecisionContext& context, Policy& policy) {
    const auto setpoint = GetTargetSetpoint(context);
    if (!table_key_.CanServe(setpoint, context.limits, model_.get())) {
      table_key_.setpoint = setpoint;
      table_key_.limits = context.limits;
      get_value_table_ = provider_->RequestValueTable(table_key_, WaitMode::kNonBlocking);
    }
    ilqr_planner_.SetValueTable(get_value_table_());
    if (!ilqr_planner_.ComputePolicy(context, policy)) return false;
    stage_.tail(policy.mean.size()) = policy.mean;
    ilqr_planner_.instance().LinearizeDynamics(stage_, linearization_);
    linear_model_ = &linearization_;
    const Trajectory& plan = ilqr_planner_.trajectory();
    policy.diagnostics.values.push_back({"plan_steps", static_cast<double>(plan.length)});
    policy.diagnostics.values.push_back({"plan_cost", plan.cost});
    return true;
  }

  // Takes the action of the nearest logged transition, corrected by the behavior policy's gain.
  void ImitateBehaviorPolicy(const TransitionIndex& index, const DecisionContext& context,
                             Policy& policy) {
    const OperatingRegion& region = model_->region();
    const RowMatrix& jacobian = model_->behavior_policy().jacobian;
    const Index augmented_state_size = model_->GetStateLayout().augmented_state_size();
    const Index action_count = jacobian.rows();
    const Vector logged = index.GetStage(nearest_.neighbors.front().id);
    // Forward substitution eliminates the dependence of each action on the earlier ones.
    Matrix gain = jacobian.leftCols(augmented_state_size);
    for (Index i = 0; i < action_count; ++i) {
      for (Index j = 0; j < i; ++j)
        gain.row(i) += jacobian(i, augmented_state_size + j) * gain.row(j);
    }
    const Vector unclamped_action =
        logged.tail(action_count) + gain * (stage_ - logged).head(augmented_state_size);
    SetConstantPolicy(context, ideal(),
                      unclamped_action.cwiseMax(region.min.tail(action_count))
                          .cwiseMin(region.max.tail(action_count)),
                      policy);
    for (Index i = 0; i < action_count; ++i) {
      if (policy.mean[i] == unclamped_action[i]) {
        policy.rule.gain.row(i) = -gain.row(i).head(context.state.size());
      }
    }
    policy.rule.offset += policy.rule.gain * context.state;
  }

  // Sampling is symmetric about the mean, so a mean at a limit would give no excitation.
  void BackOffFromLimits(const ActionLimits& limits, Vector& action) const {
    if (!is_sampling_ || limits.choices.rows() > 0) return;
    const Vector margin = ComputeFallbackCovariance(limits, ideal()).diagonal().cwiseSqrt();
    action = action.cwiseMax(limits.min + margin).cwiseMin(limits.max - margin);
  }

  // Raises the variance of each unexplored action, so that its effect becomes identifiable.
  void ExciteUnexploredActions(const DecisionContext& context, Policy& policy) const {
    SignalNames names;
    const Matrix fallback_covariance = ComputeFallbackCovariance(context.limits, ideal());
    Vector mean = policy.mean;
    BackOffFromLimits(context.limits, mean);
    ProjectAction(context.limits, context.previous_action, mean);
    for (const Index i : model_->behavior_policy().unexplored_actions) {
      policy.rule.offset[i] += mean[i] - std::exchange(policy.mean[i], mean[i]);
      double& variance = policy.rule.covariance(i, i);
      variance = std::max(variance, fallback_covariance(i, i));
      names.push_back(GetSignalName(action_names_, "action", i));
    }
    policy.SetStatus(DecisionStatus::kUnexplored,
                     fmt::format("the history never varied {} enough, independently of the state, "
                                 "to identify its effect; it follows the logged controllers",
                                 fmt::join(names, " or ")));
  }

  const std::shared_ptr<LearnedModelProvider> provider_;
  const std::optional<int> horizon_;
  const bool is_sampling_;
  const SignalNames action_names_;
  ValueTableKey table_key_;
  LearnedModelProvider::ValueTableGetter get_value_table_;

  std::shared_ptr<const LocalModelNetwork> model_;  // That of the planners' problem; may be null.
  MultiStartIlqrPlanner ilqr_planner_;
  std::optional<LinearMpcPlanner> finite_horizon_planner_;

  // Of the latest step.
  LinearModel linearization_;
  const LinearModel* linear_model_ = nullptr;
  NeighborSet nearest_{.max_count = kDiagnosticNeighborCount};
  Vector stage_;
};

}  // namespace

absl::StatusOr<RegressorLayout> GetLazyRegressorLayout(const StrategyConfig& config,
                                                       int lag_count) {
  if (config.options.horizon > kMaxPlanLength) {
    return MakeInvalidArgumentError(
        "session.horizon: `lazy` takes at most {}, not {}; omit it for an infinite horizon",
        kMaxPlanLength, *config.options.horizon);
  }
  return RegressorLayout(config.signals, lag_count);
}

std::unique_ptr<Strategy> CreateLazyStrategy(const StrategyConfig& config,
                                             std::shared_ptr<LearnedModelProvider> provider) {
  return std::make_unique<LazyStrategy>(config, std::move(provider));
}

}  // namespace fpd::control
