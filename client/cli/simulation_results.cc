#include "client/cli/simulation_results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "client/cli/output.h"
#include "proto/text/write.h"

namespace fpd::cli {
namespace {

using TableCells = std::vector<std::vector<std::string>>;

struct RunMetrics {
  double total_cost = 0;
  double mean_cost = 0;  // Per step.
  // Per signal, the root mean square deviation from the setpoint, the mean and the previous action.
  std::vector<double> rms_error;
  std::vector<double> action_std;
  std::vector<double> rms_action_change;
};

std::vector<double> ExtractSignal(const std::vector<double>& rows, int signal_index,
                                  int signal_count) {
  std::vector<double> values;
  for (std::size_t i = signal_index; i < rows.size(); i += signal_count) values.push_back(rows[i]);
  return values;
}

std::vector<double> TruncateToFirstEpisode(const simulation::Trajectory& trajectory,
                                           std::vector<double> signal) {
  signal.resize(std::ranges::count(trajectory.episode_indices, 0));
  return signal;
}

double ComputeRmsDeviation(const std::vector<double>& values, double reference) {
  double sum = 0;
  for (const double value : values) sum += (value - reference) * (value - reference);
  return std::sqrt(sum / values.size());
}

RunMetrics ComputeRunMetrics(const SimulationResults& results, const SimulatedRun& run) {
  const simulation::Trajectory& trajectory = run.result.trajectory;
  const int state_count = results.environment.states_size();
  const int action_count = results.environment.actions_size();
  RunMetrics metrics{.total_cost = std::reduce(trajectory.costs.begin(), trajectory.costs.end())};
  metrics.mean_cost = metrics.total_cost / trajectory.step_count();
  for (int i = 0; i < state_count; ++i) {
    metrics.rms_error.push_back(ComputeRmsDeviation(
        ExtractSignal(trajectory.measurements, i, state_count), (*results.ideal.state.mean)(i)));
  }
  for (int i = 0; i < action_count; ++i) {
    const std::vector<double> action = ExtractSignal(trajectory.actions, i, action_count);
    std::vector<double> changes;
    for (std::size_t k = 1; k < action.size(); ++k) {
      if (trajectory.episode_indices[k] == trajectory.episode_indices[k - 1]) {
        changes.push_back(action[k] - action[k - 1]);
      }
    }
    const double mean = std::reduce(action.begin(), action.end()) / trajectory.step_count();
    metrics.action_std.push_back(ComputeRmsDeviation(action, mean));
    metrics.rms_action_change.push_back(ComputeRmsDeviation(changes, 0));
  }
  return metrics;
}

std::string FormatRunLabel(const SimulatedRun& run) {
  if (run.action.empty()) return run.strategy;
  return run.strategy + (run.action == "mean" ? ", mean" : ", sampled");
}

std::string DescribeSimulation(const SimulationResults& results) {
  const simulation::RolloutConfig& config = results.rollout_config;
  const std::string episodes =
      config.episode_count == 1 ? "" : fmt::format("{} episodes of ", config.episode_count);
  return fmt::format("{} on {}: {}{} steps, seed {}", results.environment.name(),
                     results.plant_description, episodes, config.steps_per_episode, config.seed);
}

// Returns a column per run, and a row per metric.
TableCells BuildComparisonTable(const SimulationResults& results) {
  const std::vector<SimulatedRun>& runs = results.runs;
  const v1::Environment& environment = results.environment;
  std::vector<RunMetrics> metrics;
  TableCells rows = {{""}};
  for (const SimulatedRun& run : runs) {
    metrics.push_back(ComputeRunMetrics(results, run));
    rows[0].push_back(FormatRunLabel(run));
  }
  const auto add_row = [&](const std::string& label, const std::function<double(int)>& get_value) {
    std::vector<std::string>& row = rows.emplace_back(1, label);
    for (int k = 0; k < std::ssize(runs); ++k) row.push_back(FormatNumber(get_value(k)));
  };
  add_row("cost a step", [&](int k) { return metrics[k].mean_cost; });
  if (std::ranges::any_of(
          runs, [](const auto& run) { return run.result.trajectory.failure_count > 0; })) {
    add_row("episodes that failed", [&](int k) { return runs[k].result.trajectory.failure_count; });
    add_row("steps survived", [&](int k) { return runs[k].result.trajectory.step_count(); });
  }
  for (int i = 0; i < environment.states_size(); ++i) {
    if (results.ideal.state.precision(i, i) == 0) continue;
    add_row(environment.states(i) + ": error (rms)",
            [&](int k) { return metrics[k].rms_error[i]; });
  }
  for (int i = 0; i < environment.actions_size(); ++i) {
    const std::string& name = environment.actions(i);
    add_row(name + ": movement (std)", [&](int k) { return metrics[k].action_std[i]; });
    add_row(name + ": change a step (rms)", [&](int k) { return metrics[k].rms_action_change[i]; });
  }
  return rows;
}

std::vector<std::string> CollectRemarks(const SimulationResults& results) {
  std::vector<std::string> remarks;
  for (const SimulatedRun& run : results.runs) {
    for (const auto& [status, warning] : run.result.warnings) {
      remarks.push_back(fmt::format("{}: {} in {} of {} steps: {}", FormatRunLabel(run),
                                    FormatEnumName(v1::Status_Name(status), "STATUS_"),
                                    warning.step_count, run.result.trajectory.step_count(),
                                    warning.first_note));
    }
    if (!run.recorded_as.empty()) {
      remarks.push_back(fmt::format("{}: recorded as {}", FormatRunLabel(run), run.recorded_as));
    }
  }
  return remarks;
}

std::string FormatRunJson(const SimulationResults& results, const SimulatedRun& run) {
  const RunMetrics metrics = ComputeRunMetrics(results, run);
  const auto format_optional = [](const std::string& value) {
    return value.empty() ? "null" : text::FormatJsonString(value);
  };
  std::vector<std::string> warnings;
  warnings.reserve(run.result.warnings.size());
  for (const auto& [status, warning] : run.result.warnings) {
    warnings.push_back(fmt::format(R"("{}":{})", FormatEnumName(v1::Status_Name(status), "STATUS_"),
                                   warning.step_count));
  }
  return fmt::format(
      R"({{"strategy":{},"action":{},"cost":{},"total_cost":{},"steps":{},"failures":{},)"
      R"("error":{},"action_std":{},"action_change":{},"warnings":{{{}}},"recorded_as":{}}})",
      format_optional(run.strategy), format_optional(run.action),
      text::FormatJsonNumber(metrics.mean_cost), text::FormatJsonNumber(metrics.total_cost),
      run.result.trajectory.step_count(), run.result.trajectory.failure_count,
      text::FormatJsonNumbers(metrics.rms_error), text::FormatJsonNumbers(metrics.action_std),
      text::FormatJsonNumbers(metrics.rms_action_change), fmt::join(warnings, ","),
      format_optional(run.recorded_as));
}

report::Chart BuildChart(
    const SimulationResults& results, const std::string& title, report::SeriesStyle style,
    const std::function<std::vector<double>(const simulation::Trajectory&)>& values) {
  report::Chart chart{.title = title};
  for (const SimulatedRun& run : results.runs) {
    chart.series.push_back(
        {.name = FormatRunLabel(run), .y = values(run.result.trajectory), .style = style});
  }
  return chart;
}

void AddHorizontalLine(report::Chart& chart, const std::string& name, report::SeriesStyle style,
                       double level) {
  std::size_t step_count = 0;
  for (const report::Series& series : chart.series) {
    step_count = std::max(step_count, series.y.size());
  }
  if (!std::isfinite(level)) return;
  chart.series.push_back(
      {.name = name, .y = {level, level}, .x = {0, step_count - 1.0}, .style = style});
}

}  // namespace

void PrintSimulation(const SimulationResults& results) {
  PrintLine(DescribeSimulation(results));
  PrintLine("");
  Table table;
  for (const auto& row : BuildComparisonTable(results)) table.AddRow(row);
  table.Print();
  const std::vector<std::string> remarks = CollectRemarks(results);
  if (!remarks.empty()) PrintLine("");
  for (const std::string& remark : remarks) PrintLine(remark);
}

std::string FormatSimulationJson(const SimulationResults& results) {
  std::vector<std::string> runs;
  runs.reserve(results.runs.size());
  for (const SimulatedRun& run : results.runs) runs.push_back(FormatRunJson(results, run));
  return fmt::format(R"({{"cost":{},"plant":{},"seed":{},"runs":[{}]}})",
                     text::FormatJsonNumber(ComputeRunMetrics(results, results.runs[0]).mean_cost),
                     text::FormatJsonString(results.plant_description), results.rollout_config.seed,
                     fmt::join(runs, ","));
}

report::Report BuildSimulationReport(const SimulationResults& results) {
  using report::SeriesStyle;
  using simulation::Trajectory;
  const v1::Environment& environment = results.environment;
  report::Section costs{.title = "Cost",
                        .text = fmt::format("{}", fmt::join(CollectRemarks(results), "; ")),
                        .table = BuildComparisonTable(results)};
  costs.charts.push_back(
      BuildChart(results, "Cumulative cost", SeriesStyle::kLine, [](const Trajectory& trajectory) {
        std::vector<double> sums(trajectory.step_count());
        std::partial_sum(trajectory.costs.begin(), trajectory.costs.end(), sums.begin());
        return sums;
      }));

  const std::string title_suffix =
      results.rollout_config.episode_count > 1 ? " in the first episode" : "";
  report::Section measurements{.title = "Measurements" + title_suffix};
  for (int i = 0; i < environment.states_size(); ++i) {
    report::Chart& chart = measurements.charts.emplace_back(BuildChart(
        results, environment.states(i), SeriesStyle::kLine, [&](const Trajectory& trajectory) {
          return TruncateToFirstEpisode(
              trajectory, ExtractSignal(trajectory.measurements, i, environment.states_size()));
        }));
    if (results.ideal.state.precision(i, i) == 0) continue;
    AddHorizontalLine(chart, "setpoint", SeriesStyle::kTarget, (*results.ideal.state.mean)(i));
  }

  report::Section actions{.title = "Actions" + title_suffix};
  for (int i = 0; i < environment.actions_size(); ++i) {
    report::Chart& chart = actions.charts.emplace_back(BuildChart(
        results, environment.actions(i), SeriesStyle::kSteps, [&](const Trajectory& trajectory) {
          return TruncateToFirstEpisode(
              trajectory, ExtractSignal(trajectory.actions, i, environment.actions_size()));
        }));
    for (const auto* limits : {&environment.action_min(), &environment.action_max()}) {
      if (!limits->empty()) AddHorizontalLine(chart, "limit", SeriesStyle::kLimit, limits->Get(i));
    }
  }
  return {.title = "Simulation of " + environment.name(),
          .text = DescribeSimulation(results) +
                  ". Every run has the same initial states and the same noise.",
          .sections = {costs, measurements, actions}};
}

}  // namespace fpd::cli
