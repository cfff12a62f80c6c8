// An output that is measured modulo a period, such as an angle in [-π, π].
#pragma once

#include <cmath>

#include "server/control/math/types.h"

namespace fpd::control {

struct PeriodicSignal {
  // Returns the equivalent of `value` that lies within half a period of `center`.
  double WrapValue(double value) const { return center + std::remainder(value - center, period); }

  Index output_index = 0;
  double center = 0;
  double period = 0;
};

}  // namespace fpd::control
