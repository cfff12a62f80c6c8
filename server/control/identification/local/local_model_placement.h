// Conversion of a selected regression model into the local models of a network.
#pragma once

#include "server/control/identification/local/cross_validation_selector.h"
#include "server/control/identification/local/local_residual_regression.h"
#include "server/control/identification/local/transition_table.h"
#include "server/control/model/local_model_network.h"

namespace fpd::control {

// Selects centers that cover `transitions`, and linearizes `candidate` at each. Reads the layout,
// the metric and the region's standardizer from `network`. Sets is_linear, the Jacobians, and the
// region's samples and support points.
void PlaceLocalModels(const TransitionTable& transitions, const ModelCandidate& candidate,
                      LocalResidualRegression& local_regression,
                      LocalModelNetwork::Parameters& network);

}  // namespace fpd::control
