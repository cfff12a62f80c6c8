// CUSUM tests that distinguish a change in the plant from outliers and from noise.
#pragma once

#include "server/control/math/archive.h"
#include "server/control/math/types.h"

namespace fpd::control {

// Runs two CUSUM tests on the prediction residuals. The jump test detects an increase in their
// variance, as after an abrupt change. The drift test detects that recent residuals predict the
// next one, as under a gradual change.
class ChangeDetector {
 public:
  enum class ResidualClass {
    kNormal,
    kOutlier,  // The output or a regressor is an outlier, so the row must not update the model.
    kChange,
  };

  // `regressors` and `residuals` are whitened: under the posterior, the residuals are standard
  // normal. `noise_sample_count` is the degrees of freedom of the noise estimate.
  ResidualClass ClassifyResidual(const Vector& regressors, const Vector& residuals,
                                 double noise_sample_count, int lag_count);

  // Returns the estimated number of steps since the change point, including the latest step.
  Index GetStepsSinceChange() const;
  // Whether the jump statistic is elevated, so that a change may be in progress.
  bool IsChangeSuspected() const;

  void SerializeState(Archive& archive);

 private:
  struct Cusum {
    void AddLogLikelihoodRatio(double log_likelihood_ratio);

    double statistic = 0;
    Index steps_since_zero = 0;
  };

  // Also updates `cross_correlation_`.
  double ComputeDriftStatistic(const Vector& regressors, const Vector& residuals);

  Cusum jump_;
  Cusum drift_;
  Matrix cross_correlation_;         // An exponentially weighted sum of regressors × residuals'.
  int contaminated_step_count_ = 0;  // Future steps that have an outlier among their regressors.
};

}  // namespace fpd::control
