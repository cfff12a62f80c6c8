// Feature scaling, which makes distances independent of the signals' units.
#pragma once

#include "server/control/math/types.h"

namespace fpd::control {

// Standardized coordinates. Single precision halves the memory traffic of a search.
using Point = Eigen::VectorXf;
// One point per row.
using PointMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// Maps each coordinate to its z-score, (value - center) * inverse_scale.
struct Standardizer {
  // Uses the mean and the standard deviation of each column of `samples`.
  static Standardizer FitMoments(const RowMatrix& samples);
  // Uses the median, and a quarter of the range between the 2% and 98% quantiles, of each column's
  // distinct values. A few outliers change neither.
  static Standardizer FitQuantiles(const RowMatrix& samples);

  Standardizer SelectLeadingCoordinates(Index count) const {
    return {center.head(count), inverse_scale.head(count)};
  }

  // These read the first center.size() coordinates of each sample. The results are finite.
  void StandardizePoint(const double* sample, float* point) const;
  PointMatrix StandardizeRows(const RowMatrix& samples) const;

  Vector center;
  Vector inverse_scale;
};

}  // namespace fpd::control
