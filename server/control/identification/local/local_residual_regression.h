// Locally weighted linear regression (LOESS) on the residuals of a global polynomial model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "server/control/identification/local/polynomial_regression.h"
#include "server/control/identification/local/transition_table.h"
#include "server/control/math/kd_tree.h"
#include "server/control/math/standardizer.h"

namespace fpd::control {

// The affine term to add to the global model near one point.
struct LocalCorrection {
  Vector value;
  RowMatrix jacobian;  // Outputs by regressors.
};

// Every `global_model` must have been fitted to the same transitions as this object.
class LocalResidualRegression {
 public:
  enum class SampleSelection : uint8_t {
    kAll,
    // Omits the query transition and those adjacent in time, whose errors correlate with its own.
    kLeaveOut,
  };

  // `transitions` must outlive this object. `metric` defines the distance between stage vectors.
  LocalResidualRegression(const TransitionTable& transitions, Vector weights, Standardizer metric);

  const Standardizer& metric() const { return metric_; }
  void SetMetric(Standardizer metric);
  Index regressor_count() const { return points_.cols(); }

  // Fits affine models around the transition in `row`, on nested neighborhoods that shrink to
  // `neighbor_count` points. Each fits the residuals of the previous one, and is shrunk toward zero
  // according to its F statistic. The result is valid until the next call.
  const LocalCorrection& FitCorrection(const PolynomialRegression& global_model, uint32_t row,
                                       int neighbor_count, SampleSelection selection);

  // Returns the correction's value at the stage vector in `row`, with `shift` added to `column`.
  Vector ComputeShiftedCorrection(const PolynomialRegression& global_model, uint32_t row,
                                  Index column, double shift, int neighbor_count);

  // Returns a weight per transition that decreases with the variance of the residuals around it.
  Vector ComputeInverseVarianceWeights(const PolynomialRegression& global_model);

 private:
  void FindNeighbors(const float* query, size_t count);
  const LocalCorrection& FitCorrectionAtPoint(const PolynomialRegression& global_model,
                                              const float* query, int neighbor_count,
                                              std::optional<int64_t> omitted_sequence_number);
  Matrix FitAndSubtractAffineModel(Index neighbor_count);

  const TransitionTable& transitions_;
  Vector weights_;
  Standardizer metric_;
  PointMatrix points_;
  std::optional<KdTree> tree_;  // Built on first use.
  NeighborSet nearest_;
  Matrix neighbor_rows_;  // One row per neighbor: 1, its offset from the query, and its residuals.
  Vector neighbor_weights_;
  LocalCorrection correction_;
};

}  // namespace fpd::control
