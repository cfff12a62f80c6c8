// The quantities that a spec leaves to be derived from the plant's steady states.
#pragma once

#include "client/simulation/plant.h"

namespace fpd::simulation {

// Returns `ideal` with both of its means present. The default action mean is the smallest
// steady-state action that holds the weighted outputs of `plant` at the setpoint.
Ideal ResolveIdealMeans(Ideal ideal, const Plant& plant);

// Sets the initial state of a linear plant, which its model does not specify. With a nonzero
// setpoint it is the steady state of the smallest action. With a zero setpoint, each output is
// displaced from that steady state by one standard deviation of `ideal`. Random initial states are
// within that displacement of the steady state.
void SetDefaultInitialState(const Ideal& ideal, Plant& plant);

}  // namespace fpd::simulation
