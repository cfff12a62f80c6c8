// Order selection for a local model network: the lags that capture hidden states and delays.
#pragma once

#include <vector>

#include "server/control/model/state_layout.h"
#include "server/control/model/transition.h"

namespace fpd::control {

// Returns a lag count of at most `arx_lag_count`, the order selected for a linear ARX model, which
// needs at least `min_arx_lag_count`. An ARX model also uses extra lags to approximate a
// nonlinearity or to fit noise, so fewer are selected if a network with fewer has a similar
// multi-step prediction error on held-out parts of `history`.
int SelectLocalModelLagCount(const SignalDimensions& signals, const std::vector<Episode>& history,
                             int min_arx_lag_count, int arx_lag_count);

}  // namespace fpd::control
