// The decision time of `replay` and `lazy` relative to one nearest-neighbor query, and their memory
// use per transition.

#include <malloc.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <exception>
#include <memory>
#include <nanoflann.hpp>
#include <string>
#include <vector>

#include "server/control/math/riccati.h"
#include "server/control/math/standardizer.h"
#include "server/control/problem/action_limits.h"
#include "server/control/strategy/replay/replay.h"
#include "tests/bench/table.h"
#include "tests/support/control/lazy_fixture.h"

namespace fpd::control::lazy_fixture {
namespace {

constexpr int kTrialCount = 20;

// A chain of six masses and springs, with a force on four of the masses.
struct MassSpringChain {
  MassSpringChain() : A(Matrix::Identity(12, 12)), B(Matrix::Zero(12, 4)) {
    Matrix stiffness = 2 * Matrix::Identity(6, 6);
    stiffness.diagonal(1).setConstant(-1);
    stiffness.diagonal(-1).setConstant(-1);
    A.bottomLeftCorner(6, 6) = -0.2 * stiffness;
    A.bottomRightCorner(6, 6) *= 0.97;
    A.topRows(6) += 0.2 * A.bottomRows(6);
    B(6, 0) = B(8, 1) = B(9, 2) = B(11, 3) = 0.2;
  }

  Plant CreatePlant() const {
    return {.name = "chain",
            .dynamics = [*this](const Vector& x, const Vector& a) { return Vector(A * x + B * a); },
            .min_initial_state = -Vector::Ones(12),
            .max_initial_state = Vector::Ones(12),
            .noise_std = Vector::Constant(12, 0.01),
            .config = {.signals = {12, 4, 0},
                       .limits = CreateUnboundedLimits(4),
                       .ideal = {{{}, Matrix::Identity(12, 12), Matrix::Zero(12, 12)},
                                 {{}, Matrix::Identity(4, 4), Matrix::Zero(4, 12)}},
                       .options = {.sample = false}}};
  }

  Matrix A;
  Matrix B;
};

// The result of kTrialCount closed-loop trials.
struct TrialResult {
  double seconds_per_decision = 0;
  double total_cost = 0;
  std::vector<Vector> outputs;
};

TrialResult RunTrials(const Plant& plant, const ControlLaw& law) {
  TrialResult result;
  RandomEngine random(1);
  const ControlLaw timed_law = [&](int step, const Vector& state) {
    Vector action;
    result.seconds_per_decision += bench::MeasureSeconds([&] { action = law(step, state); });
    result.outputs.push_back(plant.output_function(state));
    return action;
  };
  for (int trial = 0; trial < kTrialCount; ++trial) {
    result.total_cost +=
        SimulateCosts(plant, plant.SampleInitialState(random), timed_law, trial).sum();
  }
  result.seconds_per_decision /= static_cast<double>(result.outputs.size());
  return result;
}

// The baseline: an exact search for 32 neighbors among the history's standardized states.
class BaselineSearch {
 public:
  explicit BaselineSearch(const std::vector<Episode>& history)
      : points_(CollectStates(history)),
        inverse_scale_(Standardizer::FitMoments(points_).inverse_scale) {
    points_ *= inverse_scale_.asDiagonal();
    tree_ = std::make_unique<Adaptor>(points_.cols(), std::cref(points_));
  }

  double MeasureSecondsPerQuery(const std::vector<Vector>& queries) const {
    std::array<Index, 32> ids{};
    std::array<double, 32> distances{};
    const double seconds = bench::MeasureSeconds([&] {
      for (const Vector& query : queries) {
        const Vector scaled = query.cwiseProduct(inverse_scale_);
        tree_->query(scaled.data(), ids.size(), ids.data(), distances.data());
      }
    });
    return seconds / static_cast<double>(queries.size());
  }

 private:
  using Adaptor = nanoflann::KDTreeEigenMatrixAdaptor<RowMatrix>;

  static RowMatrix CollectStates(const std::vector<Episode>& history) {
    const Index episode_steps = history.front().actions.rows();
    RowMatrix states(episode_steps * history.size(), history.front().outputs.cols());
    for (size_t i = 0; i < history.size(); ++i) {
      states.middleRows(episode_steps * i, episode_steps) =
          history[i].outputs.topRows(episode_steps);
    }
    return states;
  }

  RowMatrix points_;
  Vector inverse_scale_;
  std::unique_ptr<Adaptor> tree_;
};

double GetHeapBytesInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

// Runs both strategies on one index, whose transitions have the ten successors that `replay` needs.
struct StrategyResults {
  StrategyResults(const Plant& plant, const std::vector<Episode>& history) {
    const double initial_bytes = GetHeapBytesInUse();
    auto index = BuildTransitionIndex(*GetReplayRegressorLayout(plant.config, 1), history);
    TestController replay_controller(plant.config,
                                     CreateReplayStrategy(plant.config, [index] { return index; }));
    TestController lazy_controller(
        plant.config, CreateLazyStrategy(plant.config, CreateFixedModelProvider(index)));
    heap_bytes = GetHeapBytesInUse() - initial_bytes;
    replay = RunTrials(plant, replay_controller.GetControlLaw(plant));
    lazy = RunTrials(plant, lazy_controller.GetControlLaw(plant));
  }

  double heap_bytes = 0;
  TrialResult replay;
  TrialResult lazy;
};

void PrintDecisionTimeRow(const BaselineSearch& search, const std::string& workload,
                          const TrialResult& result, const char* target) {
  bench::PrintRow(workload, 1e6 * result.seconds_per_decision, "one nanoflann query",
                  1e6 * search.MeasureSecondsPerQuery(result.outputs), "µs", target);
}

void BenchmarkHelicopter() {
  const Plant plant = CreateHelicopter();
  RandomEngine random(1);
  std::vector<Episode> history = RecordPdHistory(plant, 100'000, random);
  const StrategyResults small(plant, history);

  history = RecordPdHistory(plant, 1'000'000, random);
  const StrategyResults medium(plant, history);
  const BaselineSearch search(history);
  PrintDecisionTimeRow(search, "A `replay` decision, helicopter, a million tuples", medium.replay,
                       "≤ 2");
  PrintDecisionTimeRow(search, "A `lazy` decision, helicopter, a million tuples", medium.lazy,
                       "≤ 10");
  bench::PrintRow("Memory per tuple", medium.heap_bytes / 1e6, "its raw doubles", 6 * 8, "B",
                  "≤ 4");

  history = RecordPdHistory(plant, 10'000'000, random);
  const StrategyResults large(plant, history);
  bench::PrintRow("A `replay` decision, ten million tuples",
                  1e6 * large.replay.seconds_per_decision, "at 100,000",
                  1e6 * small.replay.seconds_per_decision, "µs", "≤ 4");
  bench::PrintRow("A `lazy` decision, ten million tuples", 1e6 * large.lazy.seconds_per_decision,
                  "at 100,000", 1e6 * small.lazy.seconds_per_decision, "µs", "≤ 4");
}

void BenchmarkNonlinearPlants() {
  for (const Plant& plant : {CreatePendulum(), CreateVanDerPol(), CreateCartPole()}) {
    RandomEngine random(1);
    const auto history =
        RecordRandomHistory(plant, 1'000'000, random, plant.name == "cart-pole" ? 20 : 200);
    PrintDecisionTimeRow(BaselineSearch(history),
                         "A `lazy` decision, " + plant.name + ", a million tuples",
                         StrategyResults(plant, history).lazy, "≤ 10");
  }
}

void BenchmarkTwelveStates() {
  const MassSpringChain chain;
  Plant plant = chain.CreatePlant();
  RandomEngine random(1);
  plant.config.limits.min.setConstant(-1);
  plant.config.limits.max.setConstant(1);
  const std::vector<Episode> history = RecordRandomHistory(plant, 1'000'000, random, 200);
  plant = chain.CreatePlant();
  TrialResult result = StrategyResults(plant, history).lazy;
  result.outputs.resize(300);
  PrintDecisionTimeRow(BaselineSearch(history), "A `lazy` decision, 12 states, a million tuples",
                       result, "≤ 1");

  const Matrix gain =
      SolveRiccati(chain.A, chain.B, {Matrix::Identity(12, 12), Matrix::Identity(4, 4), {}})->gain;
  const TrialResult lqr_result =
      RunTrials(plant, [&](int /*step*/, const Vector& x) { return Vector(-gain * x); });
  bench::PrintRow("Its cost", result.total_cost, "the Riccati rule on the true model",
                  lqr_result.total_cost, "", "≤ 1.01");
}

}  // namespace
}  // namespace fpd::control::lazy_fixture

int main() try {
  fpd::control::lazy_fixture::BenchmarkHelicopter();
  fpd::control::lazy_fixture::BenchmarkNonlinearPlants();
  fpd::control::lazy_fixture::BenchmarkTwelveStates();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
