#include "server/control/strategy/lazy/lazy_problem.h"

#include <algorithm>
#include <cmath>

#include "server/control/problem/tracking_cost.h"

namespace fpd::control {
namespace {

// Restricts continuous actions to a multiple of their logged range, and relaxes a finite action set
// to its bounding box.
class ExtrapolationConstraint final : public Constraint {
 public:
  ExtrapolationConstraint(const OperatingRegion& region, Index action_count) {
    constexpr double kMaxExtrapolation = 3;  // On each side, in widths of the logged range.
    const auto min = region.min.tail(action_count);
    const auto max = region.max.tail(action_count);
    lower_ = min - kMaxExtrapolation * (max - min);
    upper_ = max + kMaxExtrapolation * (max - min);
  }

  void TightenLimits(Index /*step*/, ActionLimits& limits) const override {
    const bool has_choices = limits.choices.rows() > 0;
    for (Index i = 0; i < lower_.size(); ++i) {
      const double lower = std::clamp(has_choices ? limits.choices.col(i).minCoeff() : lower_[i],
                                      limits.min[i], limits.max[i]);
      limits.max[i] = std::clamp(has_choices ? limits.choices.col(i).maxCoeff() : upper_[i],
                                 limits.min[i], limits.max[i]);
      limits.min[i] = lower;
    }
  }

 private:
  Vector lower_;
  Vector upper_;
};

// A deviation from the behavior policy of a thousandth of an action's standard deviation costs as
// much as a typical step.
Regularizer BuildBehaviorPenalty(const LocalModelNetwork& model, const Ideal& ideal) {
  const BehaviorPolicy& behavior = model.behavior_policy();
  const Index count = std::ssize(behavior.unexplored_actions);
  if (count == 0) return {};
  const StateLayout& layout = model.GetStateLayout();
  const Vector scale = model.region().standardizer.inverse_scale.cwiseInverse();
  const auto divergence = TrackingCost(layout, ideal).CreateWorkspace();
  const double typical_residual = std::hypot(
      (divergence->stage_jacobian * scale.asDiagonal()).norm(),
      (divergence->next_output_jacobian * scale.head(layout.signals.output_count).asDiagonal())
          .norm());

  Regularizer penalty{.jacobian = Matrix(count, layout.stage_size()), .target = Vector(count)};
  for (Index i = 0; i < count; ++i) {
    const Index action = behavior.unexplored_actions[i];
    const Index column = layout.GetActionIndex(0) + action;
    const double weight = 1e3 * typical_residual / scale[column];
    penalty.jacobian.row(i) = -weight * behavior.jacobian.row(action);
    penalty.jacobian(i, column) = weight;
    penalty.target[i] = weight * behavior.constant[action];
  }
  return penalty;
}

}  // namespace

ControlProblem BuildLazyProblem(const std::shared_ptr<const LocalModelNetwork>& model,
                                const Ideal& ideal, std::optional<int> horizon) {
  const StateLayout& layout = model->GetStateLayout();
  return {
      .dynamics = model,
      .cost = std::make_shared<TrackingCost>(layout, ideal, BuildBehaviorPenalty(*model, ideal)),
      .constraints = {std::make_shared<ExtrapolationConstraint>(model->region(),
                                                                layout.signals.action_count)},
      .horizon = horizon,
      .region = {model, &model->region()}};
}

// Only an open-loop history in which no episode diverged shows that every state is recoverable.
double ComputeConstraintBackoff(const LocalModelNetwork& model) {
  constexpr double kMaxBackoff = 0.2;
  constexpr double kBackoffPerRelativeError = 5;
  if (!model.behavior_policy().is_closed_loop && !model.has_divergent_episode()) return 0;
  return std::min(kMaxBackoff, kBackoffPerRelativeError * model.relative_error());
}

}  // namespace fpd::control
