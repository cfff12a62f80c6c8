#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>
#include <utility>

#include "client/demo/experiment_setup.h"
#include "client/demo/experiments.h"
#include "client/simulation/closed_loop.h"
#include "demo_specs.h"
#include "proto/support/status.h"
#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"

namespace fpd::demo {
namespace {

using namespace simulation;
using control::ApplyCongruence;
using control::Multiply;

constexpr int kSeedCount = 60;
constexpr int kLearningSteps = 100;

// A decision rule for a single action:  action ~ N(offset - gain * state, variance).
struct ScalarRule {
  Matrix gain;
  double offset = 0;
  double variance = 0;
  // The total cost of the steps that it was learned from; NaN unless the learner chose the actions.
  double learning_cost = NAN;
};

ScalarRule ExtractRule(const v1::Decision& decision) {
  return {.gain = ConvertToMatrix(decision.gain().values(), /*row_count=*/1),
          .offset = decision.offset(0),
          .variance = decision.covariance().values(0)};
}

// Returns the Kullback-Leibler divergence per step of the stationary closed loop from the ideal,
//
//   [tr W(X - R) + U(LXL' + Q) - 1 - ln UQ + x'Wx + Ua²] / 2,
//
// with stationary state covariance X, mean state x and mean action a. The ideal's state covariance
// W⁻¹ equals the process noise covariance R. The result is infinite if the loop is unstable.
double ComputeStationaryDivergence(const ExperimentSetup& setup, const ScalarRule& rule) {
  const Matrix& B = setup.model.B;
  const Matrix& R = setup.model.noise;
  const Matrix& L = rule.gain;
  const Matrix& W = setup.ideal.state.precision;
  const double U = setup.ideal.action.precision(0, 0);
  const double Q = rule.variance;

  const Matrix F = setup.model.A - Multiply(B, L);
  const std::optional<Matrix> X = control::SolveLyapunov(F, R + Q * Multiply(B, B.transpose()));
  if (!X) return std::numeric_limits<double>::infinity();
  const Matrix x =
      control::SolveLinearSystem(Matrix::Identity(F.rows(), F.cols()) - F, rule.offset * B);
  const double a = rule.offset - Multiply(L, x)(0, 0);
  return (Multiply(W, *X - R).trace() + U * (ApplyCongruence(L, *X)(0, 0) + Q) - 1 -
          std::log(U * Q) + ApplyCongruence(x.transpose(), W)(0, 0) + U * a * a) /
         2;
}

// For an even count, it is the mean of the two middle values.
double ComputeMedian(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

class KarnySectionBuilder {
 public:
  // `optimal_rules` has an entry for each seed.
  KarnySectionBuilder(const ExperimentSetup& setup, std::vector<ScalarRule> optimal_rules)
      : setup_(setup),
        optimal_rules_(std::move(optimal_rules)),
        min_divergence_(ComputeStationaryDivergence(setup, optimal_rules_[0])) {}

  // Each reported value is a separate median over `rules`.
  void AddRow(const std::string& label, const std::vector<ScalarRule>& rules,
              const std::vector<ScalarRule>& published_rules) {
    std::vector<std::string>& row = section_.table.emplace_back(1, label);
    AppendRuleCells(rules, row);
    std::vector<double> cost_ratios(rules.size());
    for (std::size_t i = 0; i < rules.size(); ++i) {
      cost_ratios[i] = rules[i].learning_cost / optimal_rules_[i].learning_cost;
    }
    row.push_back(std::isnan(cost_ratios[0]) ? "-"
                                             : fmt::format("{:.2f}", ComputeMedian(cost_ratios)));
    AppendRuleCells(published_rules, row);
    if (rules.size() == 1) return;

    report::Series& series =
        section_.charts[0].series.emplace_back(label, ComputeExcessPercentages(rules));
    std::ranges::sort(series.y);
  }

  const report::Section& section() const { return section_; }

 private:
  std::vector<double> ComputeExcessPercentages(const std::vector<ScalarRule>& rules) const {
    std::vector<double> percentages(rules.size());
    std::ranges::transform(rules, percentages.begin(), [&](const ScalarRule& rule) {
      return 100 * (ComputeStationaryDivergence(setup_, rule) / min_divergence_ - 1);
    });
    return percentages;
  }

  void AppendRuleCells(const std::vector<ScalarRule>& rules, std::vector<std::string>& row) const {
    if (rules.empty()) return row.resize(row.size() + 3, "-");
    const auto compute_median = [&](const std::function<double(const ScalarRule&)>& projection) {
      std::vector<double> values(rules.size());
      std::ranges::transform(rules, values.begin(), projection);
      return ComputeMedian(values);
    };
    std::vector<double> gain(rules[0].gain.size());
    for (Index j = 0; j < std::ssize(gain); ++j) {
      gain[j] = compute_median([j](const ScalarRule& rule) { return rule.gain(0, j); });
    }
    row.push_back(fmt::format("{:.3f}", fmt::join(gain, " ")));
    row.push_back(fmt::format("{:.3f}", compute_median(&ScalarRule::variance)));
    row.push_back(fmt::format("{:.1f}%", ComputeMedian(ComputeExcessPercentages(rules))));
  }

  const ExperimentSetup& setup_;
  std::vector<ScalarRule> optimal_rules_;
  double min_divergence_;
  report::Section section_{
      .title = "Kárný: approximate FPD",
      .text = fmt::format("Rules after {} steps: our median of {} seeds, and the paper's one run. "
                          "Excess is a rule's cost above the optimum. Paid is the cost while "
                          "learning, over the optimal rule's.",
                          kLearningSteps, kSeedCount),
      .table = {{"", "gain", "variance", "excess", "paid", "paper: gain", "variance", "excess"}},
      .charts = {{.title = "Excess in percent", .x_label = "seed, best first", .log_y = true}}};
};

// Returns the final rule for each seed. The actions come from `behavior_rule` if it is given, and
// otherwise from the learner.
absl::StatusOr<std::vector<ScalarRule>> LearnRules(const Client& client,
                                                   const ExperimentSetup& setup,
                                                   const v1::Spec& spec, v1::Strategy strategy,
                                                   const std::optional<ScalarRule>& behavior_rule) {
  std::vector<LoopConfig> loops;
  for (std::uint64_t seed = 0; seed < kSeedCount; ++seed) {
    // The rule learned from kLearningSteps transitions is returned by the step after them.
    LoopConfig& loop =
        loops.emplace_back(MakeEphemeralOptions(strategy, v1::ACTION_SAMPLE, seed),
                           RolloutConfig{.steps_per_episode = kLearningSteps + 1, .seed = seed});
    if (!behavior_rule) continue;
    loop.behavior_policy = [rule = *behavior_rule,
                            random = RandomGenerator(seed, 1)](const Rollout& rollout) mutable {
      const Matrix action_std = Matrix::Constant(1, 1, std::sqrt(rule.variance));
      return Vector(random.SampleGaussian(action_std) -
                    Multiply(rule.gain, rollout.measurements()));
    };
  }
  FPD_ASSIGN_OR_RETURN(const auto results,
                       RunClosedLoops(client, spec, setup.plant, setup.ideal, loops));
  std::vector<ScalarRule> rules;
  for (const LoopResult& result : results) {
    ScalarRule& rule = rules.emplace_back(ExtractRule(result.last_decision));
    const std::vector<double>& costs = result.trajectory.costs;
    if (!behavior_rule) rule.learning_cost = std::reduce(costs.begin(), costs.end());
  }
  return rules;
}

std::vector<ScalarRule> MakePublishedRule(absl::Span<const double> gain, double variance) {
  return {{.gain = ConvertToMatrix(gain, /*row_count=*/1), .variance = variance}};
}

}  // namespace

absl::StatusOr<report::Section> RunKarnyExperiment(const Client& client) {
  FPD_ASSIGN_OR_RETURN(const auto setup, ExperimentSetup::ApplySpec(client, kKarnySpec));
  FPD_ASSIGN_OR_RETURN(const auto exact_rules,
                       LearnRules(client, setup, setup.spec, v1::STRATEGY_EXACT, std::nullopt));
  const ScalarRule& optimal_rule = exact_rules[0];
  const ScalarRule zero_rule{.gain = Matrix::Zero(1, 3)};
  const auto learn_approximate = [&](const std::optional<ScalarRule>& behavior_rule) {
    return LearnRules(client, setup, setup.spec, v1::STRATEGY_APPROXIMATE, behavior_rule);
  };
  FPD_ASSIGN_OR_RETURN(const auto on_policy_rules, learn_approximate(std::nullopt));
  FPD_ASSIGN_OR_RETURN(const auto rules_from_optimal, learn_approximate(optimal_rule));
  FPD_ASSIGN_OR_RETURN(const auto rules_from_zero, learn_approximate(zero_rule));
  FPD_ASSIGN_OR_RETURN(const v1::Spec spec_without_model,
                       setup.ApplySpecWithoutModel(client, "karny-unknown"));
  FPD_ASSIGN_OR_RETURN(const auto adaptive_rules, LearnRules(client, setup, spec_without_model,
                                                             v1::STRATEGY_ADAPTIVE, std::nullopt));

  KarnySectionBuilder builder(setup, exact_rules);
  builder.AddRow("exact", {optimal_rule}, MakePublishedRule({0.817, 0.788, -0.409}, 0.069));
  builder.AddRow("approximate, own rule", on_policy_rules,
                 MakePublishedRule({0.788, 0.781, -0.531}, 0.068));
  builder.AddRow("approximate, optimal rule", rules_from_optimal,
                 MakePublishedRule({0.794, 0.787, -0.512}, 0.064));
  builder.AddRow("approximate, zero action", rules_from_zero,
                 MakePublishedRule({0.746, 0.722, -0.622}, 0.071));
  builder.AddRow("adaptive, no model", adaptive_rules, {});
  return builder.section();
}

}  // namespace fpd::demo
