// The arrangement of the regressors of a stored transition.
#pragma once

#include "server/control/model/state_layout.h"

namespace fpd::control {

// The regressors are the stage vector of an ARX state with `lag_count` output lags. A transition is
// stored only if its episode continues for `successor_count` steps.
struct RegressorLayout : StateLayout {
  RegressorLayout(const SignalDimensions& dimensions, int lag_count, int successor_count = 1)
      : StateLayout(CreateForLags(dimensions, lag_count)), successor_count(successor_count) {}

  int lag_count() const { return output_lag_count; }
  // The number of samples that two consecutive fragments of an episode must share for no transition
  // to be lost between them.
  int overlap_count() const { return lag_count() + successor_count - 1; }

  int successor_count;
};

}  // namespace fpd::control
