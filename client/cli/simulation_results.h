// The output of `fpd simulate`: a table, JSON, or an HTML report.
#pragma once

#include <string>
#include <vector>

#include "client/report/report.h"
#include "client/simulation/closed_loop.h"

namespace fpd::cli {

struct SimulatedRun {
  std::string strategy;
  std::string action;  // "sample" or "mean" for a session's strategy.
  simulation::LoopResult result;
  std::string recorded_as;  // The name of its session or import; empty if it was not stored.
};

struct SimulationResults {
  v1::Environment environment;
  std::string plant_description;
  simulation::RolloutConfig rollout_config;
  simulation::Ideal ideal;  // With both means.
  std::vector<SimulatedRun> runs;
};

void PrintSimulation(const SimulationResults& results);
std::string FormatSimulationJson(const SimulationResults& results);
report::Report BuildSimulationReport(const SimulationResults& results);

}  // namespace fpd::cli
