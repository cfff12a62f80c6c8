// Detection of episodes that end with an unstable plant diverging.
#pragma once

#include "server/control/identification/local/transition_table.h"
#include "server/control/math/kd_tree.h"
#include "server/control/model/state_layout.h"

namespace fpd::control {

// Returns all rows except those late in a divergence: an interval in which an output grows at an
// increasing rate until its episode ends. The plant cannot be regulated there, and the magnitude of
// those transitions would dominate the scale of the data. The onset of a divergence is retained.
IndexList SelectNonDivergentTransitions(const TransitionTable& transitions,
                                        const StateLayout& layout);

}  // namespace fpd::control
