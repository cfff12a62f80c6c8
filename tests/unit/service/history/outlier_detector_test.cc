#include "server/service/history/outlier_detector.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numbers>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace fpd::service {
namespace {

using StepRanges = std::vector<std::pair<int64_t, int64_t>>;

// The plant x' = dynamics(x, u) + noise, with a random initial state in each episode.
struct Scenario {
  std::function<double(double x, double u)> dynamics;
  std::function<double(int step, double gaussian_sample)> action;
  double noise_std = 0.01;
  double initial_state_std = 0;
  int episode_steps = 3000;

  storage::Block SimulateLog(int seed) const {
    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    storage::Block rows{.states = {.width = 1}, .actions = {.width = 1}};
    double x = 0;
    for (int step = 0; step < 3000; ++step) {
      if (step % episode_steps == 0) x = initial_state_std * normal(random);
      const double u = action(step, normal(random));
      rows.steps.push_back(step);
      rows.episodes.push_back(step / episode_steps);
      rows.states.values.push_back(x);
      rows.actions.values.push_back(u);
      x = dynamics(x, u) + noise_std * normal(random);
    }
    rows.flags = rows.write_times_ms = rows.steps;
    rows.times.resize(rows.size());
    return rows;
  }
};

StepRanges FindOutlierRanges(const storage::Block& rows) {
  OutlierDetector detector;
  for (size_t begin = 0; begin < rows.size(); begin += 1000) {
    storage::Block batch;
    batch.AppendRows(rows, begin, begin + 1000);
    detector.AddRows(batch);
  }
  StepRanges ranges;
  for (const auto& outlier : detector.FindOutliers()) {
    ranges.emplace_back(outlier.steps.first, outlier.steps.last);
  }
  return ranges;
}

TEST(OutlierDetectorTest, FindsSensorFaultsInAnyUnits) {
  const Scenario heater{[](double x, double u) { return 0.99 * x + 0.02 * u; },
                        [](int, double sample) { return sample; }};
  for (const double scale : {1e-9, 1.0, -3e7}) {
    storage::Block rows = heater.SimulateLog(1);
    std::vector<double>& x = rows.states.values;
    std::fill_n(&x[0], 5, -127);
    x[300] = 9999;
    std::fill_n(&x[990], 50, -45);  // A sensor that reads 0 at 45 degrees, across two batches.
    std::fill_n(&x[1500], 1, 900);
    std::fill_n(&x[1501], 9, 1023.75);
    std::fill_n(&x[2000], 1000, 850);
    for (double& value : x) value = scale * (value + 45);
    EXPECT_EQ(
        FindOutlierRanges(rows),
        (StepRanges{{0, 4}, {300, 300}, {990, 1039}, {1500, 1500}, {1501, 1509}, {2000, 2999}}));
  }
}

TEST(OutlierDetectorTest, IgnoresJumpsThatThePlantCauses) {
  const auto random_action = [](int, double sample) { return sample; };
  const auto zero_action = [](int, double) { return 0.0; };
  const std::map<std::string, Scenario> scenarios = {
      {"white noise", {[](double, double u) { return u; }, random_action}},
      {"wrapped angle",
       {[](double x, double u) {
          return std::remainder(x + 0.05 + 0.02 * u, 2 * std::numbers::pi);
        },
        random_action}},
      {"random initial states",
       {[](double x, double) { return 0.5 * x; }, zero_action, 0.001, 5, 300}},
      {"deadbeat decay", {[](double, double) { return 0.0; }, zero_action, 0.001, 5, 300}},
      {"single impulse",
       {[](double x, double u) { return 0.1 * x + u; },
        [](int step, double) { return step == 700 ? 50 : 0; }}},
      {"step test on a static plant",
       {[](double, double u) { return u; }, [](int step, double) { return step / 400 % 2 * 80; }}},
      {"unstable plant",
       {[](double x, double) { return std::abs(x) > 0.03 ? 3 * x : 0; }, zero_action, 0.01, 0, 40}},
  };
  for (const auto& [name, scenario] : scenarios) {
    for (int seed = 0; seed < 10; ++seed) {
      EXPECT_EQ(FindOutlierRanges(scenario.SimulateLog(seed)), StepRanges()) << name;
    }
  }
  // A flow meter reads exactly zero while its pump is off.
  storage::Block pump_log = scenarios.at("step test on a static plant").SimulateLog(0);
  for (double& flow : pump_log.states.values) flow = flow < 1 ? 0 : flow;
  EXPECT_EQ(FindOutlierRanges(pump_log), StepRanges());
}

}  // namespace
}  // namespace fpd::service
