// Simulated linear plants, and a closed loop with the `adaptive` strategy.
#pragma once

#include <cmath>
#include <cstdint>
#include <memory>
#include <random>
#include <string_view>
#include <vector>

#include "server/control/estimation/lag_state_estimator.h"
#include "server/control/identification/arx/lag_selection.h"
#include "server/control/loop/controller.h"
#include "server/control/math/random.h"
#include "server/control/problem/action_limits.h"
#include "server/control/strategy/adaptive/adaptive.h"

namespace fpd::control::adaptive_fixture {

// Unlike std::normal_distribution, gives the same sequence with every standard library.
class NormalGenerator {
 public:
  explicit NormalGenerator(uint64_t seed) : engine_(seed) {}

  Vector SampleVector(Index size) {
    Vector samples(size);
    for (double& sample : samples) {
      const double radius_uniform = SampleUniform();
      sample = TransformBoxMuller(radius_uniform, SampleUniform())[0];
    }
    return samples;
  }

 private:
  double SampleUniform() { return std::ldexp(static_cast<double>(engine_() >> 11) + 0.5, -53); }

  std::mt19937_64 engine_;
};

// x' = A x + B a + constant + noise_factor × N(0, I). The outputs are the leading states.
struct LinearPlant {
  SignalDimensions signals() const {
    return {.output_count = output_count, .action_count = B.cols()};
  }
  Vector GetOutputs() const { return x.head(output_count); }

  void ApplyAction(const Vector& action, NormalGenerator& generator) {
    const Vector noise = generator.SampleVector(noise_factor.cols());
    x = (A.lazyProduct(x) + B.lazyProduct(action) + constant + noise_factor.lazyProduct(noise))
            .eval();
  }

  // The actions are white noise of unit variance.
  Episode SimulateEpisode(Index step_count, uint64_t seed) {
    NormalGenerator generator(seed);
    Episode episode{.outputs = RowMatrix(step_count + 1, output_count),
                    .disturbances = RowMatrix(step_count + 1, 0),
                    .actions = RowMatrix(step_count, B.cols())};
    for (Index t = 0; t < step_count; ++t) {
      episode.outputs.row(t) = GetOutputs();
      episode.actions.row(t) = generator.SampleVector(B.cols());
      ApplyAction(episode.actions.row(t), generator);
    }
    episode.outputs.row(step_count) = GetOutputs();
    return episode;
  }

  Matrix A;
  Matrix B;
  Matrix noise_factor;
  Index output_count = A.rows();
  Vector constant = Vector::Zero(A.rows());
  Vector x = Vector::Zero(A.rows());
};

// Kárný's third-order example.
inline LinearPlant CreateKarnyPlant() {
  return {.A = Matrix{{0.7, -0.3, 0.8}, {0.7, 0.95, 0.2}, {0.2, 0, 0.9}},
          .B = Matrix{{1}, {0.5}, {0}},
          .noise_factor = Matrix{{1, 0, 0}, {-0.2, 0.5, 0}, {0.2, 0.3, 0.2}}};
}

// y(t+1) = 0.9 y(t) + 0.2 a(t - delay).
inline LinearPlant CreateDelayPlant(Index delay) {
  const Index n = delay + 1;
  LinearPlant plant{.A = Matrix::Zero(n, n),
                    .B = Matrix::Zero(n, 1),
                    .noise_factor = 0.02 * Matrix::Identity(n, 1),
                    .output_count = 1};
  plant.A.topRightCorner(delay, delay).setIdentity();
  plant.A(0, 0) = 0.9;
  plant.B(delay, 0) = 0.2;
  return plant;
}

// Has no limits, no model and automatic lag selection.
inline StrategyConfig CreateConfig(const SignalDimensions& signals, const Matrix& output_precision,
                                   const Matrix& action_precision, uint64_t seed) {
  const Index n = signals.output_count;
  const Index m = signals.action_count;
  return {.signals = signals,
          .limits = CreateUnboundedLimits(m),
          .ideal = {.state = {.precision = output_precision, .feedback = Matrix::Zero(n, n)},
                    .action = {.precision = action_precision, .feedback = Matrix::Zero(m, n)}},
          .options = {.seed = seed, .auto_lags = true}};
}

inline StrategyConfig CreateKarnyConfig(uint64_t seed) {
  const Matrix whitener{{1, 0, 0}, {0.4, 2, 0}, {-1.6, -3, 5}};
  return CreateConfig({3, 1, 0}, whitener.transpose().lazyProduct(whitener), Matrix{{0.1}}, seed);
}

class AdaptiveLoop {
 public:
  explicit AdaptiveLoop(const StrategyConfig& config, const std::vector<Episode>& history = {})
      : generator_(config.options.seed + 1'000'000) {
    const int lag_count = SelectLagCounts(config.signals, history).for_control;
    controller =
        std::make_unique<Controller>(config, CreateLagStateEstimator(config.signals, lag_count),
                                     *CreateAdaptiveStrategy(config, lag_count, history));
    observation.step = -1;
  }

  // The next step reports the decided action as applied, unless the caller overwrites
  // `observation.applied_action`.
  const Decision& DecideAction(const Vector& outputs) {
    observation.continues_episode = ++observation.step > 0;
    observation.outputs = outputs;
    latest_decision_ = &controller->RunStep(observation);
    observation.applied_action = latest_decision_->action;
    return *latest_decision_;
  }

  // Returns the last decision.
  const Decision& RunSteps(LinearPlant& plant, int step_count = 1) {
    for (int t = 0; t < step_count; ++t) {
      plant.ApplyAction(DecideAction(plant.GetOutputs()).action, generator_);
    }
    return *latest_decision_;
  }

  // Returns NaN if the latest decision has no diagnostic called `name`.
  double GetDiagnostic(std::string_view name) const {
    for (const DiagnosticValue& diagnostic : latest_decision_->policy.diagnostics.values) {
      if (diagnostic.name == name) return diagnostic.value;
    }
    return NAN;
  }

  std::unique_ptr<Controller> controller;
  Observation observation;

 private:
  NormalGenerator generator_;
  const Decision* latest_decision_ = nullptr;
};

}  // namespace fpd::control::adaptive_fixture
