// Space-filling subsampling of transitions. The results are row indices in ascending order.
#pragma once

#include <cstddef>

#include "server/control/identification/local/transition_table.h"
#include "server/control/math/kd_tree.h"
#include "server/control/model/state_layout.h"

namespace fpd::control {

// Partitions `points`, which are ordered oldest first, into at most `max_count` cells, and returns
// the newest point of each.
IndexList SubsampleByCell(const PointMatrix& points, size_t max_count);

// Limits the number of transitions in each cell of the (state, disturbances) space. A loop at its
// setpoint adds transitions indefinitely, which would otherwise outweigh the few that show the
// effect of other actions there.
IndexList EqualizeDensity(const TransitionTable& transitions, const StateLayout& layout);

}  // namespace fpd::control
