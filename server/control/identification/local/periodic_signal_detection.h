// Detection of outputs that are measured modulo a period.
#pragma once

#include <vector>

#include "server/control/identification/local/transition_table.h"
#include "server/control/model/periodic_signal.h"

namespace fpd::control {

// Returns the outputs that jump between the two ends of their range, always by the same amount
// relative to the predicted increment, and removes those jumps from transitions.increments (phase
// unwrapping).
std::vector<PeriodicSignal> UnwrapPeriodicSignals(TransitionTable& transitions);

}  // namespace fpd::control
