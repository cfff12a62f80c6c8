// Identification of a local model network. Cross-validation selects the degree of nonlinearity, the
// distance metric, and the number of neighbors behind each local model.
#pragma once

#include <memory>

#include "server/control/identification/local/transition_index.h"
#include "server/control/model/local_model_network.h"

namespace fpd::control {

// Returns null if `index` has too few transitions or the fit is not finite. `forgetting`, in (0,
// 1], is the exponential forgetting factor per transition.
std::shared_ptr<const LocalModelNetwork> FitLocalModelNetwork(const TransitionIndex& index,
                                                              double forgetting = 1);

}  // namespace fpd::control
