#include "server/control/strategy/replay/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "proto/support/status.h"
#include "server/control/problem/action_limits.h"
#include "server/control/problem/divergence.h"
#include "server/control/problem/policy_builders.h"

namespace fpd::control {
namespace {

constexpr int kDefaultReplayHorizon = 10;
constexpr size_t kReplayNeighborCount = 16;

class ReplayStrategy final : public Strategy {
 public:
  ReplayStrategy(const StrategyConfig& config, TransitionIndexGetter get_index)
      : signals_(config.signals), get_index_(std::move(get_index)) {
    StoreIdeal(config.ideal);
  }

  absl::Status SetIdeal(const Ideal& ideal) override {
    StoreIdeal(ideal);
    return absl::OkStatus();
  }

  void ComputePolicy(const DecisionContext& context, Policy& policy) override {
    const std::shared_ptr<const TransitionIndex> index = get_index_();
    index->FindNeighbors(context, nearest_);
    // If no neighbor is similar, the diagnostics describe the dissimilar ones.
    WriteSearchDiagnostics(*index, nearest_, policy.diagnostics);
    std::erase_if(nearest_.neighbors,
                  [&](const Neighbor& neighbor) { return !index->IsSimilar(neighbor); });
    if (nearest_.neighbors.empty()) {
      SetConstantPolicy(context, ideal_, ComputeIdealAction(context, ideal_), policy);
      policy.SetStatus(DecisionStatus::kNoSimilarState,
                       fmt::format("the history has no similar state with {} steps after it",
                                   index->layout().successor_count));
      return;
    }
    WriteSearchDiagnostics(*index, nearest_, policy.diagnostics);
    ScoreNeighbors(*index, context);
    SelectAction(context, policy);
    policy.SetStatus(DecisionStatus::kOk);
  }

 private:
  // A stored row is (outputs, disturbances, action).
  Index action_column() const { return signals_.output_count + signals_.disturbance_count; }
  Index row_size() const { return action_column() + signals_.action_count; }

  void StoreIdeal(const Ideal& ideal) {
    ideal_ = ideal;
    const DivergenceTerm term = Divergence(ideal).WhitenTerms();
    residual_map_.setZero(term.next_output.rows(), row_size() + signals_.output_count);
    residual_map_.leftCols(signals_.output_count) = term.output;
    residual_map_.middleCols(action_column(), signals_.action_count) = term.action;
    residual_map_.rightCols(signals_.output_count) = term.next_output;
  }

  // Sets each column of targets_ to residual_map_ times the ideal means at that step.
  void ComputeTargets(const DecisionContext& context, int horizon) {
    ideal_means_.setZero(residual_map_.cols());
    if (ideal_.action.mean) {
      ideal_means_.segment(action_column(), signals_.action_count) = *ideal_.action.mean;
    }
    ideal_means_.tail(signals_.output_count) = context.setpoint;
    targets_.resize(residual_map_.rows(), horizon);
    for (Index step = 0; step < horizon; ++step) {
      ideal_means_.head(signals_.output_count) = ideal_means_.tail(signals_.output_count);
      if (step < context.preview.rows()) {
        ideal_means_.tail(signals_.output_count) = context.preview.row(step);
      }
      targets_.col(step) = residual_map_.lazyProduct(ideal_means_);
    }
  }

  // A neighbor's score is the negative log-density, under the ideal, of the steps that followed it:
  // equation 6 of the paper.
  void ScoreNeighbors(const TransitionIndex& index, const DecisionContext& context) {
    const int horizon = index.layout().successor_count;
    ComputeTargets(context, horizon);
    scores_.resize(std::ssize(nearest_.neighbors));
    actions_.resize(signals_.action_count, scores_.size());
    // Reading all actions first lets the cache misses overlap.
    for (Index k = 0; k < scores_.size(); ++k) {
      const double* row = index.GetRow(nearest_.neighbors[k].id);
      actions_.col(k) = Vector::Map(row + action_column(), signals_.action_count);
    }
    for (Index k = 0; k < scores_.size(); ++k) {
      // The columns overlap: each is a row and the outputs of the next.
      const Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> steps(
          index.GetRow(nearest_.neighbors[k].id), residual_map_.cols(), horizon,
          Eigen::OuterStride<>(row_size()));
      const double score = (residual_map_.lazyProduct(steps) - targets_).squaredNorm() / 2;
      scores_[k] = std::min(1e300, score);
    }
  }

  void SelectAction(const DecisionContext& context, Policy& policy) {
    Index best_neighbor = 0;
    const double min_score = scores_.minCoeff(&best_neighbor);
    policy.diagnostics.values.push_back({"score", min_score});
    policy.mean = actions_.col(best_neighbor);
    // The published rule is deterministic. The covariance for sampling is the second moment of the
    // neighbors' actions about the best one, weighted by the softmax of the negative scores.
    Matrix& covariance = policy.rule.covariance;
    covariance = (1e-12 * ideal_.action.precision.diagonal().cwiseInverse()).asDiagonal();
    weights_ = (min_score - scores_.array()).exp();
    weights_ = (weights_ / weights_.sum()).cwiseSqrt();
    weighted_deviations_ = (actions_.colwise() - policy.mean) * weights_.asDiagonal();
    covariance += weighted_deviations_.lazyProduct(weighted_deviations_.transpose());

    ProjectAction(context.limits, context.previous_action, policy.mean);
    if (context.limits.choices.rows() > 0) {
      SetSoftmaxPolicy(context, ComputeChoiceScores(context.limits.choices), policy);
    }
    policy.rule.gain.setZero(signals_.action_count, context.state.size());
    policy.rule.offset = policy.mean;
  }

  // Assigns each neighbor to the choice nearest to its action, and returns the minimum score of
  // each choice.
  Vector ComputeChoiceScores(const RowMatrix& choices) const {
    Vector choice_scores = Vector::Constant(choices.rows(), INFINITY);
    for (Index k = 0; k < scores_.size(); ++k) {
      const Matrix offsets = choices.transpose().colwise() - actions_.col(k);
      Index choice = 0;
      offsets.cwiseProduct(ideal_.action.precision * offsets).colwise().sum().minCoeff(&choice);
      choice_scores[choice] = std::min(choice_scores[choice], scores_[k]);
    }
    return choice_scores;
  }

  SignalDimensions signals_;
  TransitionIndexGetter get_index_;
  Ideal ideal_;
  // Maps the deviation of (stored row, next outputs) from the ideal means to the whitened residual.
  RowMatrix residual_map_;

  // Buffers that are reused between steps.
  NeighborSet nearest_{.max_count = kReplayNeighborCount};
  Vector ideal_means_;
  Matrix targets_;
  Matrix actions_;  // One column per neighbor.
  Vector scores_;
  Vector weights_;
  Matrix weighted_deviations_;
};

}  // namespace

absl::StatusOr<RegressorLayout> GetReplayRegressorLayout(const StrategyConfig& config,
                                                         int lag_count) {
  if (config.options.forgetting.value_or(1) < 1) {
    return MakeInvalidArgumentError(
        "session.forgetting: must be 1 for `replay`, which weights all transitions equally, but is "
        "{}; use `lazy`",
        *config.options.forgetting);
  }
  if (config.options.offset_free.value_or(false)) {
    return MakeInvalidArgumentError(
        "session.offset_free: must be false for `replay`, which has no model from which to "
        "estimate an offset; use `lazy`");
  }
  return RegressorLayout(config.signals, lag_count,
                         config.options.horizon.value_or(kDefaultReplayHorizon));
}

std::unique_ptr<Strategy> CreateReplayStrategy(const StrategyConfig& config,
                                               TransitionIndexGetter get_index) {
  return std::make_unique<ReplayStrategy>(config, std::move(get_index));
}

}  // namespace fpd::control
