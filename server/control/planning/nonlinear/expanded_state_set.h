// The grid of value iteration: the region's support points, and the reachable states just outside.
#pragma once

#include "server/control/model/dynamics.h"
#include "server/control/model/operating_region.h"

namespace fpd::control {

// Random actions seldom take a plant along a whole optimal trajectory, such as a resonant swing-up,
// so a grid of logged states alone would have gaps on it.
struct ExpandedStateSet {
  RowMatrix points;         // (state, disturbances); the support points come first.
  Vector distance_to_data;  // The standardized distance from the nearest support point.
};

// Searches breadth-first under each constant action in `actions`, up to one standard deviation from
// the support points.
ExpandedStateSet ExpandStateSet(const Dynamics& dynamics, const OperatingRegion& region,
                                const RowMatrix& actions);

}  // namespace fpd::control
