// The ideal: the closed-loop distribution from which FPD minimizes the Kullback-Leibler divergence.
#pragma once

#include <optional>

#include "server/control/math/types.h"

namespace fpd::control {

// The ideal distribution of the next outputs, or of the action.
struct GaussianIdeal {
  std::optional<Vector> mean;
  Matrix precision;
  Matrix feedback;  // One column per output; zero if not given.

  bool operator==(const GaussianIdeal& other) const {
    return AreEqual(precision, other.precision) && AreEqual(feedback, other.feedback) &&
           mean == other.mean;
  }
};

// With outputs y and setpoint r,
//
//   y' ~ N(r + state.feedback (y - r), ·),    a ~ N(action.mean + action.feedback (y - r), ·).
//
// state.precision is positive semidefinite and action.precision positive definite. If action.mean
// is absent, it is the smallest steady-state action that holds the weighted outputs at r.
struct Ideal {
  // The setpoint that applies until a step gives another.
  Vector GetSetpoint() const { return state.mean.value_or(Vector::Zero(state.precision.rows())); }

  bool operator==(const Ideal& other) const = default;

  GaussianIdeal state;
  GaussianIdeal action;
};

}  // namespace fpd::control
