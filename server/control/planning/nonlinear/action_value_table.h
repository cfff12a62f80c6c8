// The result of value iteration: a coarse global policy that gives iLQR its initial guesses.
#pragma once

#include "server/control/math/kd_tree.h"
#include "server/control/math/standardizer.h"
#include "server/control/math/types.h"

namespace fpd::control {

// Immutable. It stays usable with a later model of the same layout.
struct ActionValueTable {
  struct Workspace {
    Point query;
    NeighborSet nearest;
    Vector weights;
    Eigen::RowVectorXf advantages;
  };

  // Returns the row of `actions` with the least interpolated cost at the (state, disturbances) that
  // `stage` starts with, or null if the regulator's action is at least as good.
  const double* FindGreedyAction(const double* stage, Workspace& workspace) const;

  Standardizer standardizer;
  KdTree grid;
  RowMatrix actions;
  // Per grid point: the cost per step of each action in excess of the best, and then that of the
  // regulator.
  PointMatrix advantages;
};

}  // namespace fpd::control
