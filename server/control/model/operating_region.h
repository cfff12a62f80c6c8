// The part of the stage space in which a nonlinear model is valid, and the scale of its variables.
#pragma once

#include <cmath>
#include <vector>

#include "server/control/math/standardizer.h"
#include "server/control/math/types.h"
#include "server/control/model/periodic_signal.h"

namespace fpd::control {

// Points are stage vectors (see StateLayout), or their leading entries.
struct OperatingRegion {
  // Returns left - right for entry `index`, wrapped to half a period if that signal is periodic.
  double ComputeDifference(Index index, double left, double right) const {
    for (const PeriodicSignal& signal : periodic_signals) {
      if (signal.output_index == index) return std::remainder(left - right, signal.period);
    }
    return left - right;
  }

  // Returns the root mean square of the standardized differences of the first `size` entries.
  double ComputeDistance(const double* left, const double* right, Index size) const {
    double sum = 0;
    for (Index j = 0; j < size; ++j) {
      sum += std::pow(ComputeDifference(j, left[j], right[j]) * standardizer.inverse_scale[j], 2);
    }
    return std::sqrt(sum / static_cast<double>(size));
  }

  Standardizer standardizer;
  Vector min;  // The bounding box.
  Vector max;
  std::vector<PeriodicSignal> periodic_signals;

  // Representative stage vectors, one per row, and the change of the outputs in one step from each.
  // They are the initial guesses of a search for an equilibrium, so there must be at least one.
  RowMatrix sample_stages;
  RowMatrix sample_increments;
  // Evenly spaced (state, disturbances) points that cover the region: the grid of value iteration.
  RowMatrix support_points;
};

}  // namespace fpd::control
