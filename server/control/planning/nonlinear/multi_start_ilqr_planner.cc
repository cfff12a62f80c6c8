#include "server/control/planning/nonlinear/multi_start_ilqr_planner.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "proto/support/status.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/problem/policy_builders.h"

namespace fpd::control {
namespace {

constexpr int kColdStartIterations = 8;
constexpr int kCandidateIterations = 3;
constexpr int kWarmStartIterations = 2;

constexpr int64_t kMaxSearchInterval = 8;
constexpr std::array kPrefixFractions{0.07, 0.2, 0.45};  // Of the best plan's length.
constexpr Index kMaxPrefixCount = 18;

// These two are standardized distances.
constexpr double kMaxWarmStartEquilibriumShift = 0.1;
constexpr double kMaxWarmStartStateError = 0.5;

// A plan that needs the whole action range to stabilize the plant fails under any model error.
class EquilibriumBackoff final : public Constraint {
 public:
  EquilibriumBackoff(const Vector& equilibrium, double fraction)
      : equilibrium_(equilibrium), fraction_(fraction) {}

  Index GetFirstConstantStep() const override { return 1; }

  void TightenLimits(Index step, ActionLimits& limits) const override {
    if (step == 0) return;
    const auto equilibrium_action = equilibrium_.tail(limits.min.size());
    for (Index i = 0; i < limits.min.size(); ++i) {
      const double center = std::clamp(equilibrium_action[i], limits.min[i], limits.max[i]);
      if (std::isfinite(limits.min[i])) limits.min[i] += fraction_ * (center - limits.min[i]);
      if (std::isfinite(limits.max[i])) limits.max[i] += fraction_ * (center - limits.max[i]);
    }
  }

 private:
  const Vector& equilibrium_;
  double fraction_;
};

}  // namespace

absl::Status MultiStartIlqrPlanner::SetProblem(const ControlProblem& problem) {
  if (problem.region == nullptr) {
    return MakeInvalidArgumentError("problem.region: iLQR requires an operating region");
  }
  if (const Index count = problem.dynamics->GetStateLayout().hidden_state_count; count > 0) {
    return MakeInvalidArgumentError(
        "problem.dynamics: iLQR requires measured states, but {} are hidden", count);
  }
  Vector equilibrium_guess;
  if (instance_ && instance_->regulator().is_stabilizable()) {
    equilibrium_guess = instance_->regulator().equilibrium();
  }
  // The copy outlives the previous instance, which may own `problem`.
  instance_.emplace(ControlProblem(problem), std::move(equilibrium_guess));
  return absl::OkStatus();
}

void MultiStartIlqrPlanner::Reset() {
  instance_.reset();
  best_.trajectory.length = 0;
}

bool MultiStartIlqrPlanner::ComputePolicy(const DecisionContext& context, Policy& policy) {
  if (!instance_->PrepareDecision(context)) return false;
  BeginDecision(context);
  Trajectory& plan = best_.trajectory;
  if (CanWarmStart(context)) {
    solver_.ShiftPolicy(best_);
    solver_.OptimizePolicy(kWarmStartIterations, best_);
  } else {
    plan.cost = INFINITY;
  }
  previous_step_ = context.step;
  previous_equilibrium_ = instance_->regulator().equilibrium();

  const bool is_cold_start = !std::isfinite(plan.cost);
  if (is_cold_start) {
    tried_prefix_count_ = 0;
    solver_.terminal_set() = {};
  }
  if (is_cold_start || (context.step >= next_search_step_ && plan.length > kMinPlanLength)) {
    const double previous_cost = plan.cost;
    SelectBestCandidate(is_cold_start);
    // Exponential backoff while the search finds no improvement.
    const bool is_unimproved = previous_cost - plan.cost < 0.01 * std::abs(plan.cost);
    search_interval_ = is_unimproved ? std::min(2 * search_interval_, kMaxSearchInterval) : 1;
    next_search_step_ = context.step + search_interval_;
  }
  solver_.terminal_set().ApplyDecay();
  if (std::isfinite(plan.cost)) solver_.terminal_set().ExpandAlongTrajectory(*instance_, plan);

  if (WritePolicy(context, policy)) return true;
  plan.length = 0;
  return false;
}

void MultiStartIlqrPlanner::BeginDecision(const DecisionContext& context) {
  const EquilibriumRegulator& regulator = instance_->regulator();
  if (regulator.is_open_loop_unstable() && backoff_fraction_ > 0) {
    instance_->limits().ApplyConstraint(
        EquilibriumBackoff(regulator.equilibrium(), backoff_fraction_));
  }
  solver_.BeginDecision(*instance_, context);
}

// Whether the previous plan predicted this step, toward nearly the same equilibrium.
bool MultiStartIlqrPlanner::CanWarmStart(const DecisionContext& context) const {
  const StateLayout& layout = instance_->layout();
  const OperatingRegion& region = instance_->region();
  const Index action_count = layout.signals.action_count;
  const Index deviation_size = layout.state_size() + (solver_.is_rate_limited() ? action_count : 0);
  return context.step == previous_step_ + 1 && best_.trajectory.length > 0 &&
         best_.gains.cols() == action_count * deviation_size &&
         region.ComputeDistance(instance_->regulator().equilibrium().data(),
                                previous_equilibrium_.data(),
                                layout.augmented_state_size()) < kMaxWarmStartEquilibriumShift &&
         region.ComputeDistance(context.state.data(), &best_.trajectory.stages(1, 0),
                                layout.state_size()) < kMaxWarmStartStateError;
}

// Rolls out `prefix` and then the greedy policy of `table`, or the regulator if that is null, and
// adopts the result if it optimizes to a lower cost. Returns whether it differed from the
// regulator.
bool MultiStartIlqrPlanner::TryCandidate(const ActionValueTable* table, ActionPrefix prefix,
                                         bool is_cold_start) {
  const Index augmented_state_size = instance_->layout().augmented_state_size();
  const double best_cost = best_.trajectory.cost;
  const double max_cost = best_cost + (is_cold_start ? 0.3 : 0.1) * std::abs(best_cost);
  bool differs_from_regulator = false;
  solver_.RollOut(
      [&](Index t, const double* /*previous_action*/, double* stage) {
        const double* action = t < prefix.step_count ? prefix.action
                               : table != nullptr ? table->FindGreedyAction(stage, table_workspace_)
                                                  : nullptr;
        if (action == nullptr) {
          instance_->regulator().ComputeAction(stage, stage + augmented_state_size);
        } else {
          std::copy_n(action, instance_->layout().signals.action_count,
                      stage + augmented_state_size);
          differs_from_regulator = true;
        }
      },
      solver_.lengths(), max_cost, candidate_.trajectory);
  // Any other candidate that only approaches the best cost is usually in the same basin.
  const bool is_independent = prefix.step_count == 0 && (is_cold_start || differs_from_regulator);
  if (candidate_.trajectory.cost <
      (is_independent ? max_cost : best_cost - 0.01 * std::abs(best_cost))) {
    solver_.OptimizePolicy(is_cold_start ? kColdStartIterations : kCandidateIterations, candidate_);
    if (candidate_.trajectory.cost < best_cost) std::swap(best_, candidate_);
  }
  return differs_from_regulator;
}

// The table is too coarse to find a maneuver that is only just feasible. So where it differs from
// the regulator, action prefixes are tried too: all on a cold start, and then one per search.
void MultiStartIlqrPlanner::SelectBestCandidate(bool is_cold_start) {
  const ActionValueTable* table = value_table_.get();
  if (!TryCandidate(table, {}, is_cold_start)) return;
  TryCandidate(nullptr, {}, is_cold_start);
  const Index action_count = table->actions.rows();
  const Index prefix_count = action_count * std::ssize(kPrefixFractions);
  const Index length = best_.trajectory.length;
  for (Index i = 0; i < (is_cold_start ? std::min(prefix_count, kMaxPrefixCount) : 1); ++i) {
    if (solver_.IsBudgetExhausted()) return;
    const Index index = tried_prefix_count_++ % prefix_count;
    const auto step_count =
        static_cast<Index>(std::ceil(kPrefixFractions[index / action_count] * length));
    TryCandidate(table, {&table->actions(index % action_count, 0), step_count}, is_cold_start);
  }
}

// FPD's rule is the first step of the best plan, with the inverse action Hessian as its covariance.
bool MultiStartIlqrPlanner::WritePolicy(const DecisionContext& context, Policy& policy) {
  if (!std::isfinite(best_.trajectory.cost)) return false;
  const std::optional<Matrix> covariance = InvertPositiveDefinite(Symmetrize(best_.action_hessian));
  if (!covariance || !best_.gains.row(0).allFinite() ||
      !best_.feedforward_terms.row(0).allFinite()) {
    return false;
  }
  const Index action_count = covariance->rows();
  DecisionRule& rule = policy.rule;
  rule.covariance = *covariance;
  rule.gain = -RowMatrix::Map(best_.gains.data(), action_count, best_.gains.cols() / action_count)
                   .leftCols(context.state.size());
  policy.mean = best_.trajectory.stages.row(0).tail(action_count) + best_.feedforward_terms.row(0);
  rule.offset = policy.mean + rule.gain.lazyProduct(context.state);
  policy.SetStatus(DecisionStatus::kOk);
  if (context.limits.choices.rows() > 0) WriteChoiceProbabilities(context, policy);
  return true;
}

// The cost of a choice is its stage cost plus the quadratic cost-to-go from its next state.
void MultiStartIlqrPlanner::WriteChoiceProbabilities(const DecisionContext& context,
                                                     Policy& policy) {
  const RowMatrix& choices = context.limits.choices;
  const RowMatrix& nominal = best_.trajectory.stages;
  Vector stage = nominal.row(0);
  Vector next_augmented_state(instance_->layout().augmented_state_size());
  Vector deviation(best_.next_value_gradient.size());
  Vector costs(choices.rows());
  for (Index i = 0; i < choices.rows(); ++i) {
    stage.tail(choices.cols()) = choices.row(i);
    costs[i] = instance_->SimulateStep(0, stage.data(), next_augmented_state.data());
    for (Index j = 0; j < context.state.size(); ++j) {
      deviation[j] =
          instance_->region().ComputeDifference(j, next_augmented_state[j], nominal(1, j));
    }
    if (solver_.is_rate_limited()) {
      deviation.tail(choices.cols()) = choices.row(i) - nominal.row(0).tail(choices.cols());
    }
    costs[i] += deviation.dot(best_.next_value_hessian.lazyProduct(deviation) / 2 +
                              best_.next_value_gradient);
  }
  SetSoftmaxPolicy(context, costs, policy);
}

}  // namespace fpd::control
