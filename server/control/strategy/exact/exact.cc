#include "server/control/strategy/exact/exact.h"

#include <utility>

#include "proto/support/status.h"
#include "server/control/problem/tracking_cost.h"

namespace fpd::control {
namespace {

class ExactStrategy final : public Strategy {
 public:
  ExactStrategy(const StrategyConfig& config, LqrSolver solver)
      : planner_(std::move(solver)),
        layout_(config.dynamics->GetStateLayout()),
        horizon_(config.options.horizon) {}

  absl::Status SetProblem(std::shared_ptr<const Dynamics> dynamics, const Ideal& ideal) {
    return planner_.SetProblem({.dynamics = std::move(dynamics),
                                .cost = std::make_shared<TrackingCost>(layout_, ideal),
                                .horizon = horizon_});
  }

  absl::Status SetIdeal(const Ideal& ideal) override {
    return SetProblem(std::make_shared<LinearDynamics>(layout_, planner_.model()), ideal);
  }

  void ComputePolicy(const DecisionContext& context, Policy& policy) override {
    planner_.ComputePolicy(context, policy);
  }

  // The only copy of the model is the planner's, which sessions with the same problem share.
  const LinearModel* GetLinearModel() const override { return &planner_.model(); }

 private:
  LinearMpcPlanner planner_;
  const StateLayout layout_;
  const std::optional<int> horizon_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Strategy>> CreateExactStrategy(const StrategyConfig& config,
                                                              LqrSolver solver) {
  auto strategy = std::make_unique<ExactStrategy>(config, std::move(solver));
  FPD_RETURN_IF_ERROR(strategy->SetProblem(config.dynamics, config.ideal));
  return strategy;
}

}  // namespace fpd::control
