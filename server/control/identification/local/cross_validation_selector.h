// Model selection by the errors on transitions that are left out of the local regressions.
#pragma once

#include "server/control/identification/local/local_residual_regression.h"
#include "server/control/identification/local/polynomial_regression.h"
#include "server/control/math/kd_tree.h"
#include "server/control/math/types.h"

namespace fpd::control {

struct ModelCandidate {
  const PolynomialRegression* global_model = nullptr;
  int neighbor_count = 0;  // Of the local corrections; 0 for the global model alone.
  Vector errors;           // Per output: (mean of √|validation error|)², plus the error floor.
};

// `local_regression` and all global models must outlive the selector.
class CrossValidationSelector {
 public:
  // The first candidate is `global_model` alone. Errors below `error_floor` are insignificant.
  CrossValidationSelector(LocalResidualRegression& local_regression, IndexList validation_rows,
                          Vector error_floor, const PolynomialRegression& global_model);

  const ModelCandidate& best_candidate() const { return best_candidate_; }

  // Tries `global_model` with corrections from a large and from a small neighborhood.
  void TryLocalCorrections(const PolynomialRegression& global_model);

  // Coordinate descent on the weight of each regressor in the metric of the local regression.
  void OptimizeMetric();

 private:
  ModelCandidate EvaluateCandidate(const PolynomialRegression& global_model,
                                   int neighbor_count) const;
  // These return whether the candidate became the best.
  bool TryCandidate(const PolynomialRegression& global_model, int neighbor_count);
  bool TryScaledMetric(Index regressor, double factor);

  LocalResidualRegression& local_regression_;
  const IndexList validation_rows_;
  const Vector error_floor_;
  ModelCandidate best_candidate_;
};

}  // namespace fpd::control
