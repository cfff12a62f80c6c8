#include "server/control/strategy/adaptive/adaptive.h"

#include <cmath>
#include <utility>

#include "server/control/identification/arx/recursive_arx_estimator.h"
#include "server/control/problem/action_limits.h"
#include "server/control/strategy/adaptive/action_trust_region.h"
#include "server/control/strategy/adaptive/cautious_planner.h"
#include "server/control/strategy/adaptive/excitation_generator.h"

namespace fpd::control {
namespace {

// The ideal's means give the prior's equilibrium, and its standard deviations the signal scales.
ArxEstimatorConfig BuildEstimatorConfig(const StrategyConfig& config, int lag_count) {
  const auto [n, m, d] = config.signals;
  const Ideal& ideal = config.ideal;
  Vector equilibrium = Vector::Zero(n + m + d);
  if (ideal.state.mean) equilibrium.head(n) = *ideal.state.mean;
  if (ideal.action.mean) equilibrium.segment(n, m) = *ideal.action.mean;
  Vector signal_scales = Vector::Ones(n + m + d);
  for (Index i = 0; i < n; ++i) {
    const double precision = ideal.state.precision(i, i);
    if (precision > 0) signal_scales[i] = 1 / std::sqrt(precision);
  }
  signal_scales.segment(n, m) =
      kInitialExcitationFraction * ComputeActionScales(ideal, config.limits);
  return {.signals = config.signals,
          .lag_count = lag_count,
          .auto_lags = config.options.auto_lags,
          .forgetting_factor = config.options.forgetting.value_or(1),
          .equilibrium = std::move(equilibrium),
          .signal_scales = std::move(signal_scales)};
}

bool HasSaturatedAction(const Policy& policy, const ActionLimits& limits) {
  const auto mean = policy.mean.array();
  return (mean <= limits.min.array() || mean >= limits.max.array()).any();
}

// Learning:  transition -> RecursiveArxEstimator -> CautiousPlanner, which gives a LinearMpcPlanner
//            the ControlProblem of the estimated LinearDynamics and a regularized TrackingCost.
// Deciding:  LinearMpcPlanner -> ActionTrustRegion -> ExcitationGenerator -> policy.
class AdaptiveStrategy final : public Strategy {
 public:
  AdaptiveStrategy(const StrategyConfig& config, int lag_count, const std::vector<Episode>& history)
      : config_(config),
        estimator_(BuildEstimatorConfig(config, lag_count),
                   config.dynamics ? &config.dynamics->model() : nullptr, history),
        planner_(config.options.horizon),
        trust_region_(config),
        excitation_(config) {
    EvaluateEstimate();
    planner_.ResetDesign(GetDesignInputs());
  }

  absl::Status SetIdeal(const Ideal& ideal) override {
    config_.ideal = ideal;
    excitation_.SetActionScales(ComputeActionScales(ideal, config_.limits));
    EvaluateEstimate();
    planner_.ResetDesign(GetDesignInputs());
    return absl::OkStatus();
  }

  void ObserveTransition(const Transition& transition) override {
    excitation_.RecordAction(transition.action);
    trust_region_.RecordAction(transition.action);
    if (!estimator_.AddTransition(transition)) return;
    EvaluateEstimate();
    planner_.UpdateDesign(GetDesignInputs());
  }

  void ComputePolicy(const DecisionContext& context, Policy& policy) override {
    if (planner_.has_design()) {
      planner_.ComputePolicy(context, policy);
    } else {
      SetHoldPolicy(context, policy);
    }
    excitation_.RecordReachability(policy.status != DecisionStatus::kUnreachable ||
                                   !HasSaturatedAction(policy, context.limits));
    nominal_action_ = trust_region_.RestrictAction(policy.mean, context, config_.ideal,
                                                   excitation_.action_scales());
    const bool is_step_test =
        excitation_.ApplyStepTest(estimator_, context.limits, nominal_action_);
    const double excitation_level =
        excitation_.ApplyExcitation(estimator_, planner_, context, nominal_action_, policy);
    if (excitation_.HasUnidentifiedGain() || is_step_test) {
      SetIdentificationStatus(is_step_test, policy);
    }
    policy.diagnostics.values = {{"steps", static_cast<double>(estimator_.step_count())},
                                 {"lags", static_cast<double>(estimator_.lag_count())},
                                 {"probing", excitation_level},
                                 {"outliers", static_cast<double>(estimator_.outlier_count())},
                                 {"changes", static_cast<double>(estimator_.change_count())}};
  }

  const LinearModel* GetLinearModel() const override { return planner_.model(); }
  int GetRequiredLagCount() const override { return estimator_.lag_count(); }

  void SerializeState(Archive& archive) override {
    estimator_.SerializeState(archive);
    excitation_.SerializeState(archive);
    trust_region_.SerializeState(archive);
    planner_.SerializeState(archive);
    // A failed restore may leave the members of the estimate with inconsistent sizes.
    if (archive.is_restoring() && archive.status().ok()) planner_.RestoreDesign(GetDesignInputs());
  }

 private:
  void EvaluateEstimate() {
    excitation_.TestGainSignificance(estimator_);
    trust_region_.UpdateExpansion(estimator_, excitation_);
  }

  CautiousPlanner::DesignInputs GetDesignInputs() const {
    return {.signals = config_.signals,
            .estimate = estimator_.estimate(),
            .ideal = config_.ideal,
            .step_count = estimator_.step_count(),
            .has_unidentified_gain = excitation_.HasUnidentifiedGain()};
  }

  // Holds the previous action, with the variance of the initial excitation.
  void SetHoldPolicy(const DecisionContext& context, Policy& policy) const {
    const Index action_count = config_.signals.action_count;
    policy.mean = context.previous_action.size() > 0
                      ? context.previous_action
                      : config_.ideal.action.mean.value_or(Vector::Zero(action_count));
    ProjectAction(context.limits, context.previous_action, policy.mean);
    const Vector scales = ComputeActionScales(config_.ideal, context.limits);
    policy.rule = {.gain = Matrix::Zero(action_count, context.state.size()),
                   .offset = policy.mean,
                   .covariance = (kInitialExcitationFraction * scales).cwiseAbs2().asDiagonal()};
    if (estimator_.estimate().has_coefficients()) {
      policy.SetStatus(DecisionStatus::kFallbackPolicy,
                       "the LQR design failed on the estimated model");
    } else {
      policy.SetStatus(DecisionStatus::kOk);
    }
  }

  // Replaces the planner's status, which is unreliable while a gain is unidentified. Every start
  // without data has this phase, so only a step test or a long phase is reported.
  void SetIdentificationStatus(bool is_step_test, Policy& policy) const {
    constexpr Index kMaxUnreportedSteps = 100;
    const bool is_reported =
        is_step_test || excitation_.unidentified_step_count() > kMaxUnreportedSteps;
    // Assigning the message, unlike SetStatus, reuses its storage on consecutive steps.
    policy.status = is_reported ? DecisionStatus::kUnexplored : DecisionStatus::kOk;
    policy.status_message =
        is_reported ? "an action's gain is not yet identified, so the action is being excited" : "";
  }

  StrategyConfig config_;
  RecursiveArxEstimator estimator_;
  CautiousPlanner planner_;
  ActionTrustRegion trust_region_;
  ExcitationGenerator excitation_;
  Vector nominal_action_;  // Workspace of ComputePolicy.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Strategy>> CreateAdaptiveStrategy(
    const StrategyConfig& config, int lag_count, const std::vector<Episode>& history) {
  return std::make_unique<AdaptiveStrategy>(config, lag_count, history);
}

}  // namespace fpd::control
