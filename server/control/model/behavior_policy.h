// The policy that generated a history, and the actions whose effect that history cannot identify.
#pragma once

#include <vector>

#include "server/control/math/types.h"

namespace fpd::control {

// action ≈ jacobian z + constant, for the stage vector z. Action i depends only on the state, the
// disturbances and the actions before i.
struct BehaviorPolicy {
  RowMatrix jacobian;
  Vector constant;
  // The actions that deviate too little from an affine or polynomial feedback law for their effect
  // to be identifiable.
  std::vector<Index> unexplored_actions;
  // Whether the actions are mostly a function of the outputs, as opposed to random excitation.
  bool is_closed_loop = false;
};

}  // namespace fpd::control
