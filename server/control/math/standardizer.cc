#include "server/control/math/standardizer.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace fpd::control {
namespace {

// Standardized coordinates are clamped to this magnitude, so that squared distances stay finite.
constexpr double kMaxStandardizedCoordinate = 1e6;
constexpr Index kMaxQuantileSampleCount = 2048;

// A constant column has no scale of its own, and gets a thousandth of its value.
double ComputeInverseScale(double scale, double center) {
  if (std::isfinite(scale) && scale > 1e-12 * std::abs(center) && scale > 1e-150) return 1 / scale;
  return std::abs(center) > 1e-150 ? 1e3 / std::abs(center) : 1;
}

}  // namespace

Standardizer Standardizer::FitMoments(const RowMatrix& samples) {
  Standardizer result{samples.colwise().mean(), Vector(samples.cols())};
  for (Index j = 0; j < samples.cols(); ++j) {
    const double variance = (samples.col(j).array() - result.center[j]).square().mean();
    result.inverse_scale[j] = ComputeInverseScale(std::sqrt(variance), result.center[j]);
  }
  return result;
}

Standardizer Standardizer::FitQuantiles(const RowMatrix& samples) {
  Standardizer result{Vector(samples.cols()), Vector(samples.cols())};
  const Index stride = 1 + samples.rows() / kMaxQuantileSampleCount;
  std::vector<double> values;
  for (Index j = 0; j < samples.cols(); ++j) {
    values.clear();
    for (Index i = 0; i < samples.rows(); i += stride) values.push_back(samples(i, j));
    std::ranges::sort(values);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    const size_t tail_count = values.size() / 50;
    const double central_range = values[values.size() - 1 - tail_count] - values[tail_count];
    result.center[j] = values[values.size() / 2];
    result.inverse_scale[j] = ComputeInverseScale(central_range / 4, result.center[j]);
  }
  return result;
}

void Standardizer::StandardizePoint(const double* sample, float* point) const {
  for (Index j = 0; j < center.size(); ++j) {
    const double z_score = (sample[j] - center[j]) * inverse_scale[j];
    // Unlike std::clamp, this order of operands maps NaN to the upper bound.
    point[j] = static_cast<float>(
        std::max(-kMaxStandardizedCoordinate, std::min(kMaxStandardizedCoordinate, z_score)));
  }
}

PointMatrix Standardizer::StandardizeRows(const RowMatrix& samples) const {
  PointMatrix points(samples.rows(), center.size());
  for (Index i = 0; i < samples.rows(); ++i) StandardizePoint(&samples(i, 0), &points(i, 0));
  return points;
}

}  // namespace fpd::control
