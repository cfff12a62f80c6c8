#pragma once

#include <span>

#include "server/control/math/types.h"

namespace fpd::control {

// Returns the lower sample quantile, without interpolation: the order statistic with the zero-based
// rank floor(probability * (values.size() - 1)). Reorders `values`, in linear time on average.
// `values` must be non-empty and free of NaN, and `probability` must be in [0, 1].
double ComputeQuantile(std::span<double> values, double probability);
// The same for an Eigen vector or expression, on a copy.
double ComputeQuantile(Vector values, double probability);

}  // namespace fpd::control
