// Removal of the transitions that contain faulty measurements.
#pragma once

#include "server/control/identification/local/regressor_layout.h"
#include "server/control/identification/local/transition_table.h"

namespace fpd::control {

// Removes the transitions that contain a measurement beyond a wide gap in the values of its output,
// unless an affine model of the other transitions predicts the crossings of that gap. Then removes
// the divergent ends of episodes (see divergent_episodes.h).
TransitionTable RemoveRangeOutliers(TransitionTable transitions, const RegressorLayout& layout);

// Removes the transitions that contain a measurement whose residual, from an affine model, is an
// outlier among the residuals of its nearest neighbors.
TransitionTable RemoveResidualOutliers(const TransitionTable& transitions,
                                       const RegressorLayout& layout);

}  // namespace fpd::control
