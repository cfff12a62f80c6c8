// The data from which models are learned.
#pragma once

#include "server/control/math/types.h"

namespace fpd::control {

// One step of the plant, with the action that was actually applied.
struct Transition {
  const Vector& state;
  const Vector& disturbances;
  const Vector& action;
  const Vector& next_state;
};

// Consecutive valid samples, one per row: T + 1 outputs and disturbances, and the T actions between
// them. All values are finite.
struct Episode {
  RowMatrix outputs;
  RowMatrix disturbances;
  RowMatrix actions;
};

}  // namespace fpd::control
