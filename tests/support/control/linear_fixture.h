// Builders of linear problems, and a Controller on a known model, for tests.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "proto/support/status.h"
#include "server/control/estimation/model_state_estimator.h"
#include "server/control/loop/controller.h"
#include "server/control/math/dense.h"
#include "server/control/model/known_model.h"
#include "server/control/problem/action_limits.h"
#include "server/control/strategy/exact/exact.h"
#include "tests/support/control/matrix_helpers.h"

namespace fpd::control {

// Returns x' = A x + B a, with every state measured and no noise.
inline LinearModel MakeModel(const Matrix& A, const Matrix& B) {
  const Index n = A.rows();
  return {A, B, Matrix(n, 0), Vector::Zero(n), MakeIdentity(n), Matrix::Zero(n, n)};
}

// Returns the ideal with output precision W, action precision U and no feedback.
inline Ideal MakeIdeal(const Matrix& W, const Matrix& U, std::optional<Vector> setpoint = {}) {
  return {{std::move(setpoint), W, Matrix::Zero(W.rows(), W.rows())},
          {{}, U, Matrix::Zero(U.rows(), W.rows())}};
}

using StrategyFactory =
    std::function<absl::StatusOr<std::unique_ptr<Strategy>>(const StrategyConfig&)>;

inline StrategyConfig MakeStrategyConfig(const KnownModel& known, const Ideal& ideal,
                                         const StrategyOptions& options) {
  const auto dynamics = std::make_shared<LinearDynamics>(BuildDelayAugmentedModel(known).value());
  const SignalDimensions signals = dynamics->GetStateLayout().signals;
  return {signals, dynamics, CreateUnboundedLimits(signals.action_count), ideal, options};
}

// A controller, with its next observation and its latest decision. The default strategy is `exact`.
struct ControllerFixture {
  ControllerFixture(const KnownModel& known, const Ideal& ideal,
                    const StrategyOptions& options = {.sample = false},
                    const StrategyFactory& create_strategy = nullptr)
      : config(MakeStrategyConfig(known, ideal, options)),
        controller(
            config, CreateModelStateEstimator(known).value(),
            (create_strategy ? create_strategy(config) : CreateExactStrategy(config)).value()) {}

  // Gives every action the same limits.
  void SetLimits(double min, double max, double max_change = INFINITY) {
    config.limits.min.setConstant(min);
    config.limits.max.setConstant(max);
    config.limits.max_change.setConstant(max_change);
    controller.SetLimits(config.limits);
  }

  // Returns the action, which the next step reports as applied.
  const Vector& RunStep(const Vector& outputs) {
    observation.outputs = outputs;
    decision = &controller.RunStep(observation);
    ++observation.step;
    observation.continues_episode = true;
    observation.applied_action = decision->action;
    return decision->action;
  }
  double RunStep(double output) { return RunStep(MakeVector({output}))[0]; }
  DecisionStatus status() const { return decision->policy.status; }

  StrategyConfig config;
  Controller controller;
  Observation observation;
  const Decision* decision = nullptr;
};

}  // namespace fpd::control
