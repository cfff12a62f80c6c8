// Times fpd's side of adaptive_peer_bench.py. `adaptive_tool STATES ACTIONS` controls a random
// plant without a model or a history, and prints the mean seconds per step over the first 1,000
// steps and over the next 9,000.
#include <fmt/core.h>

#include <cmath>
#include <string>

#include "tests/bench/table.h"
#include "tests/support/control/adaptive_fixture.h"

int main(int argc, char** argv) {
  using namespace fpd::control;
  using namespace fpd::control::adaptive_fixture;
  if (argc != 3) return 2;
  const Index n = std::stol(argv[1]);
  const Index m = std::stol(argv[2]);
  const Matrix identity = Matrix::Identity(n, n);
  NormalGenerator generator(1);
  LinearPlant plant{
      .A = 0.5 * (identity + generator.SampleVector(n * n).reshaped(n, n) / std::sqrt(n)),
      .B = generator.SampleVector(n * m).reshaped(n, m),
      .noise_factor = 0.1 * identity};
  AdaptiveLoop loop(CreateConfig(plant.signals(), identity, Matrix::Identity(m, m), 1));
  for (const int step_count : {1'000, 9'000}) {
    double seconds = 0;
    for (int t = 0; t < step_count; ++t) {
      seconds += fpd::bench::MeasureSeconds([&] { loop.DecideAction(plant.x); });
      plant.ApplyAction(loop.observation.applied_action, generator);
    }
    fmt::print("{}\n", seconds / step_count);
  }
}
