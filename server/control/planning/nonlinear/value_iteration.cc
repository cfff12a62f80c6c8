#include "server/control/planning/nonlinear/value_iteration.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/planning/nonlinear/expanded_state_set.h"
#include "server/control/planning/nonlinear/problem_instance.h"

namespace fpd::control {
namespace {

constexpr Index kMaxGridDimension = 8;
constexpr Index kMaxChoiceCount = 32;
constexpr size_t kSuccessorCount = 8;
constexpr int kMaxMacroActionSteps = 20;
constexpr double kMacroActionDistance = 2;  // In grid spacings.
// The cost of a step that ends one standard deviation from the data, in maximum stage costs.
constexpr double kExtrapolationPenalty = 0.1;
constexpr int kMaxRegulatorSteps = 24;
constexpr int kMaxSweepCount = 400;
constexpr double kDiscountHorizon = 1000;  // In macro-actions.

// A transition of the semi-Markov decision process: one action, held until the state has left its
// grid cell. With single steps, interpolation would blur away the motion of a slow plant.
struct MacroAction {
  float cost = 0;
  int step_count = 0;
  std::array<uint32_t, kSuccessorCount> successor_indices{};
  std::array<float, kSuccessorCount> successor_weights{};
};

// Returns a full grid for one or two actions, and else the center and the two extremes of each.
RowMatrix DiscretizeActions(const OperatingRegion& region, const ActionLimits& limits) {
  if (const Index count = limits.choices.rows(); count > 0) {
    return limits.choices(Eigen::seq(0, Eigen::last, 1 + (count - 1) / kMaxChoiceCount),
                          Eigen::all);
  }
  const Index count = limits.min.size();
  const Vector margin = (region.max - region.min).tail(count) / 4;
  const Vector lower = (region.min.tail(count) - margin).cwiseMax(limits.min).cwiseMin(limits.max);
  const Vector upper = (region.max.tail(count) + margin).cwiseMax(limits.min).cwiseMin(limits.max);
  RowMatrix fractions;
  if (count == 1) {
    fractions = Vector::LinSpaced(5, 0, 1);
  } else if (count == 2) {
    fractions.resize(9, 2);
    fractions << 0, 0, 0, 0.5, 0, 1, 0.5, 0, 0.5, 0.5, 0.5, 1, 1, 0, 1, 0.5, 1, 1;
  } else {
    fractions.setConstant(2 * count + 1, count, 0.5);
    fractions.topRows(count).diagonal().setZero();
    fractions.bottomRows(count).diagonal().setOnes();
  }
  return (fractions * (upper - lower).asDiagonal()).rowwise() + lower.transpose();
}

// The options at each grid point are the discretized actions, followed by the regulator.
class ValueIterationSolver {
 public:
  explicit ValueIterationSolver(ProblemInstance& instance)
      : instance_(instance),
        regulator_(instance.regulator()),
        limits_(instance.limits().GetSteadyStateLimits()),
        actions_(DiscretizeActions(instance.region(), limits_)),
        standardizer_(instance.region().standardizer.SelectLeadingCoordinates(
            instance.layout().augmented_state_size())),
        grid_(ExpandStateSet(*instance.problem().dynamics, instance.region(), actions_)),
        points_(standardizer_.StandardizeRows(grid_.points)),
        tree_(points_),
        stage_(instance.layout().stage_size()),
        next_augmented_state_(instance.layout().augmented_state_size()),
        point_(next_augmented_state_.size()) {}

  ActionValueTable BuildTable() && {
    const Index point_count = points_.rows();
    spacings_.resize(point_count);
    for (Index i = 0; i < point_count; ++i) {
      tree_.FindNeighbors(&points_(i, 0), nearest_);
      spacings_[i] = std::sqrt(nearest_.neighbors.back().squared_distance) + 1e-6;
    }
    regulator_costs_.resize(point_count);
    macro_actions_.reserve(point_count * option_count());
    for (Index i = 0; i < point_count; ++i) {
      regulator_costs_[i] = EvaluateRegulator(i);
      for (Index option = 0; option < option_count(); ++option) {
        macro_actions_.push_back(SimulateMacroAction(i, option));
      }
    }
    ApplyPenaltyAndDiscount();
    IterateValues();

    PointMatrix advantages(point_count, option_count());
    for (Index i = 0; i < point_count; ++i) {
      const float value = ComputeBellmanBackup(i);
      for (Index option = 0; option < option_count(); ++option) {
        advantages(i, option) = (ComputeActionValue(i, option) - value) /
                                macro_actions_[i * option_count() + option].step_count;
      }
      // The regulator's cost is neither interpolated nor discounted, so it wins near-ties.
      if (regulator_costs_[i] <= value + 0.1 * std::abs(value)) {
        advantages(i, regulator_option()) = -advantages.row(i).maxCoeff();
      }
    }
    return {standardizer_, std::move(tree_), actions_, std::move(advantages)};
  }

 private:
  Index regulator_option() const { return actions_.rows(); }
  Index option_count() const { return actions_.rows() + 1; }

  // Advances `stage_` by one step, and returns the stage cost.
  double SimulateStep(Index option) {
    auto action = stage_.tail(actions_.cols());
    if (option == regulator_option()) {
      regulator_.ComputeAction(stage_.data(), action.data());
      action = action.cwiseMax(limits_.min).cwiseMin(limits_.max);
    } else {
      action = actions_.row(option);
    }
    const double cost = instance_.SimulateStep(0, stage_.data(), next_augmented_state_.data());
    stage_.head(next_augmented_state_.size()) = next_augmented_state_;
    return cost;
  }

  // Returns the regulator's cost-to-go from a grid point. It is infinite unless the value function
  // is a Lyapunov function on the way, falling by at least half of each stage cost.
  double EvaluateRegulator(Index point_index) {
    if (!regulator_.is_stabilizable()) return INFINITY;
    stage_.head(next_augmented_state_.size()) = grid_.points.row(point_index);
    const double initial_value = regulator_.EvaluateQuadraticValue(stage_.data());
    double value = initial_value;
    double linear_value = regulator_.EvaluateLinearValue(stage_.data());
    double total_cost = 0;
    bool has_saturated = false;
    for (int step = 0; step == 0 || value > 0.02 * initial_value; ++step) {
      // The value function ignores limits, so it covers the remaining steps only without
      // saturation.
      if (step == kMaxRegulatorSteps && has_saturated) return INFINITY;
      if (step == kMaxRegulatorSteps) break;
      const double cost = SimulateStep(regulator_option());
      const auto action = stage_.tail(actions_.cols());
      has_saturated =
          has_saturated || (action - limits_.min).cwiseMin(limits_.max - action).minCoeff() <= 0;
      const double previous_linear_value =
          std::exchange(linear_value, regulator_.EvaluateLinearValue(stage_.data()));
      const double previous_value =
          std::exchange(value, regulator_.EvaluateQuadraticValue(stage_.data()));
      const double rotated_cost = cost + linear_value - previous_linear_value;
      if (!(previous_value - value >= rotated_cost / 2)) return INFINITY;
      total_cost += cost;
    }
    return total_cost + value + linear_value;
  }

  // Sets positive interpolation weights that reproduce `point_` as nearly as possible. Biased
  // weights would shift each successor, and the optimization would exploit those shifts.
  void ComputeBarycentricWeights() {
    ComputeInterpolationWeights(nearest_, weights_);
    offsets_.resize(point_.size(), weights_.size());
    for (Index k = 0; k < weights_.size(); ++k) {
      offsets_.col(k) = (points_.row(nearest_.neighbors[k].id).transpose() - point_).cast<double>();
    }
    const Vector bias = Multiply(offsets_, weights_);
    offsets_.colwise() -= bias;
    Matrix covariance = Multiply(offsets_ * weights_.asDiagonal(), offsets_.transpose());
    covariance.diagonal().array() += 0.01 * covariance.trace() + 1e-12;
    if (const auto correction = SolvePositiveDefinite(covariance, bias)) {
      weights_.array() *= (1 - Multiply(offsets_.transpose(), *correction).array()).max(1e-6);
      weights_ /= weights_.sum();
    }
  }

  MacroAction SimulateMacroAction(Index point_index, Index option) {
    stage_.head(next_augmented_state_.size()) = grid_.points.row(point_index);
    MacroAction result;
    double total_cost = 0;
    do {
      const double cost = SimulateStep(option);
      total_cost += cost;
      max_stage_cost_ = std::max(max_stage_cost_, cost);
      standardizer_.StandardizePoint(stage_.data(), point_.data());
    } while (++result.step_count < kMaxMacroActionSteps &&
             (point_ - points_.row(point_index).transpose()).norm() <
                 kMacroActionDistance * spacings_[point_index]);
    result.cost = static_cast<float>(total_cost);

    tree_.FindNeighbors(point_.data(), nearest_);
    ComputeBarycentricWeights();
    for (Index k = 0; k < weights_.size(); ++k) {
      result.successor_indices[k] = nearest_.neighbors[k].id;
      result.successor_weights[k] = static_cast<float>(weights_[k]);
    }
    const auto [squared_distance, successor] = nearest_.neighbors.front();
    const double distance_off_grid = std::sqrt(squared_distance) / spacings_[successor] - 1;
    penalties_.push_back(std::clamp(distance_off_grid, 0.0, 10.0) +
                         kExtrapolationPenalty * result.step_count *
                             grid_.distance_to_data[successor]);
    return result;
  }

  float ComputeActionValue(Index point_index, Index option) const {
    const MacroAction& macro_action = macro_actions_[point_index * option_count() + option];
    float value = macro_action.cost;
    for (size_t k = 0; k < kSuccessorCount; ++k) {
      value += macro_action.successor_weights[k] * values_[macro_action.successor_indices[k]];
    }
    return value;
  }

  // The hard minimum is the zero-temperature limit of FPD's soft minimum. It makes the result
  // invariant to a common scaling of both precisions.
  float ComputeBellmanBackup(Index point_index) const {
    float minimum = INFINITY;
    for (Index option = 0; option < option_count(); ++option) {
      minimum = std::min(minimum, ComputeActionValue(point_index, option));
    }
    return minimum;
  }

  void ApplyPenaltyAndDiscount() {
    double total_steps = 0;
    for (const MacroAction& macro_action : macro_actions_) total_steps += macro_action.step_count;
    const double discount =
        1 - static_cast<double>(macro_actions_.size()) / (kDiscountHorizon * total_steps);
    for (size_t i = 0; i < macro_actions_.size(); ++i) {
      macro_actions_[i].cost += static_cast<float>(max_stage_cost_ * penalties_[i]);
      const auto factor = static_cast<float>(std::pow(discount, macro_actions_[i].step_count));
      for (float& weight : macro_actions_[i].successor_weights) weight *= factor;
    }
  }

  // Gauss-Seidel sweeps. The support points are in time order, so a backward sweep propagates a
  // value along a whole episode.
  void IterateValues() {
    values_.setZero(points_.rows());
    for (int sweep = 0; sweep < kMaxSweepCount; ++sweep) {
      double change = 0;
      for (Index i = points_.rows() - 1; i >= 0; --i) {
        const auto value =
            std::min(ComputeBellmanBackup(i), static_cast<float>(regulator_costs_[i]));
        change += std::abs(value - std::exchange(values_[i], value));
      }
      if (!(change > 1e-4 * values_.lpNorm<1>())) break;
    }
  }

  ProblemInstance& instance_;
  const EquilibriumRegulator& regulator_;
  const ActionLimits& limits_;
  const RowMatrix actions_;
  const Standardizer standardizer_;
  const ExpandedStateSet grid_;
  const PointMatrix points_;  // The standardized grid.
  KdTree tree_;

  Vector spacings_;
  Vector regulator_costs_;
  std::vector<MacroAction> macro_actions_;  // By grid point, then by option.
  std::vector<double> penalties_;  // For extrapolation, per macro-action, in maximum stage costs.
  double max_stage_cost_ = 0;
  Eigen::VectorXf values_;

  // Temporary storage.
  Vector stage_;
  Vector next_augmented_state_;
  Point point_;
  NeighborSet nearest_{.max_count = kSuccessorCount + 1};
  Vector weights_;
  Matrix offsets_;
};

}  // namespace

std::optional<ActionValueTable> RunValueIteration(const ControlProblem& problem,
                                                  const Vector& setpoint,
                                                  const ActionLimits& limits) {
  const StateLayout& layout = problem.dynamics->GetStateLayout();
  if (problem.dynamics->IsLinear() || layout.augmented_state_size() > kMaxGridDimension)
    return std::nullopt;
  ProblemInstance instance(problem);
  const Vector disturbances = problem.region->standardizer.center.segment(
      layout.GetDisturbanceIndex(0), layout.signals.disturbance_count);
  if (!instance.PrepareDecision({.step = 0,
                                 .state = {},
                                 .disturbances = disturbances,
                                 .previous_action = {},
                                 .setpoint = setpoint,
                                 .preview = {},
                                 .bias = {},
                                 .limits = limits})) {
    return std::nullopt;
  }
  return ValueIterationSolver(instance).BuildTable();
}

}  // namespace fpd::control
