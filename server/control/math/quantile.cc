#include "server/control/math/quantile.h"

#include <algorithm>
#include <cstddef>

namespace fpd::control {

double ComputeQuantile(std::span<double> values, double probability) {
  const auto rank = static_cast<std::ptrdiff_t>(probability * (values.size() - 1));
  const auto quantile = values.begin() + rank;
  std::nth_element(values.begin(), quantile, values.end());
  return *quantile;
}

double ComputeQuantile(Vector values, double probability) {
  return ComputeQuantile(std::span(values.data(), values.size()), probability);
}

}  // namespace fpd::control
