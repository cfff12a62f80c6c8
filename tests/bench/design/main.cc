// The C++ side of design_peer_bench.py. Reads matrices from standard input, each as its row count,
// its column count and its entries, and prints the elapsed seconds followed by the result.
//
//   design_tool riccati   reads A, B, W, U; prints the gain
//   design_tool loop      also reads the limits, the initial state and the step count; prints the
//                         actions
#include <fmt/core.h>

#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/control/estimation/model_state_estimator.h"
#include "server/control/loop/controller.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/math/riccati.h"
#include "server/control/model/known_model.h"
#include "server/control/strategy/exact/exact.h"
#include "tests/bench/table.h"

namespace fpd::control {
namespace {

Matrix ReadMatrix() {
  Index rows = 0;
  Index columns = 0;
  std::cin >> rows >> columns;
  RowMatrix matrix(rows, columns);
  for (double& value : matrix.reshaped<Eigen::RowMajor>()) {
    std::string token;
    std::cin >> token;
    value = std::stod(token);
  }
  return matrix;
}

// Prints the median time of the runs in 0.2 s, and then `result`. `run` returns its elapsed
// seconds.
template <typename Run>
void PrintTimingAndResult(Run run, const Matrix& result) {
  std::vector<double> seconds;
  for (double total = 0; total < 0.2 || seconds.size() < 3; total += seconds.back()) {
    seconds.push_back(run());
  }
  fmt::print("{}\n", bench::ComputeSampleQuantile(seconds, 0.5));
  for (const double value : result.reshaped<Eigen::RowMajor>()) fmt::print("{}\n", value);
}

void BenchmarkRiccati(const Matrix& A, const Matrix& B, const Matrix& W, const Matrix& U) {
  Matrix gain;
  const auto solve = [&] {
    const QuadraticStageCost cost{.W = CheckSemidefinite(W, "W").value(),
                                  .U = CheckDefinite(U, "U").value()};
    gain = SolveRiccati(A, B, cost).value().gain;
  };
  PrintTimingAndResult([&] { return bench::MeasureSeconds(solve); }, gain);
}

// Each run uses a new controller, so the time includes the lazy initialization in its first steps.
void BenchmarkLoop(const Matrix& A, const Matrix& B, const Matrix& W, const Matrix& U) {
  const Index n = A.rows();
  const Index m = B.cols();
  const KnownModel known{.equations = {A, B, Matrix(n, 0), Vector::Zero(n), Matrix::Identity(n, n),
                                       Matrix::Zero(n, n)}};
  const StrategyConfig config{
      .signals = {n, m, 0},
      .dynamics = std::make_shared<LinearDynamics>(BuildDelayAugmentedModel(known).value()),
      .limits = {ReadMatrix().transpose(), ReadMatrix().transpose(), ReadMatrix().transpose()},
      .ideal = {{{}, W, Matrix::Zero(n, n)}, {{}, U, Matrix::Zero(m, n)}},
      .options = {.sample = false}};
  const Vector initial_state = ReadMatrix().transpose();
  Matrix actions(static_cast<Index>(ReadMatrix()(0, 0)), m);
  const auto run = [&] {
    Controller controller(config, CreateModelStateEstimator(known).value(),
                          CreateExactStrategy(config).value());
    Observation observation{.outputs = initial_state, .applied_action = Vector::Zero(m)};
    Vector next(n);
    return bench::MeasureSeconds([&] {
      for (; observation.step < actions.rows(); ++observation.step) {
        observation.applied_action = controller.RunStep(observation).action;
        actions.row(observation.step) = observation.applied_action;
        next = A.lazyProduct(observation.outputs) + B.lazyProduct(observation.applied_action);
        observation.outputs.swap(next);
        observation.continues_episode = true;
      }
    });
  };
  PrintTimingAndResult(run, actions);
}

}  // namespace
}  // namespace fpd::control

int main(int argc, char** argv) {
  using fpd::control::ReadMatrix;
  const std::vector matrices = {ReadMatrix(), ReadMatrix(), ReadMatrix(), ReadMatrix()};
  const bool is_loop = argc > 1 && std::string_view(argv[1]) == "loop";
  (is_loop ? fpd::control::BenchmarkLoop : fpd::control::BenchmarkRiccati)(
      matrices[0], matrices[1], matrices[2], matrices[3]);
}
