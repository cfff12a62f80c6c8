// Online estimation of an ARX model: RLS with directional forgetting, CUSUM change detection and
// lag selection.
#pragma once

#include <vector>

#include "server/control/identification/arx/change_detector.h"
#include "server/control/identification/arx/gauss_inverse_wishart.h"
#include "server/control/identification/arx/prior.h"
#include "server/control/identification/arx/sample_series.h"
#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/model/linear_model.h"
#include "server/control/model/state_layout.h"
#include "server/control/model/transition.h"

namespace fpd::control {

// Thresholds on RecursiveArxEstimator::step_count().
inline constexpr Index kMinStepsForInference = 3;  // No test uses an estimate from fewer steps.
inline constexpr Index kInitialPhaseSteps = 64;
inline constexpr Index kWarmupSteps = 300;

struct ArxEstimatorConfig {
  SignalDimensions signals;
  int lag_count = 1;
  bool auto_lags = false;  // Whether the estimator may change the lag count.
  double forgetting_factor = 1;
  Vector equilibrium;  // These two are as in PriorSpecification.
  Vector signal_scales;
};

// Each transition updates the posterior by Bayes' rule. The current segment, which is the steps
// since the history or the last change, is also stored while it is short, and is refitted in batch
// at geometrically growing lengths. A refit determines what one recursive pass cannot: the signal
// scales, the prior weight, the outliers and the lag count.
class RecursiveArxEstimator {
 public:
  // `initial_model`, if not null, gives the prior mean.
  RecursiveArxEstimator(ArxEstimatorConfig config, const LinearModel* initial_model,
                        const std::vector<Episode>& history);

  // Returns whether estimate() changed. It is recomputed whenever the posterior has moved by a
  // fraction of its own uncertainty.
  bool AddTransition(const Transition& transition);

  // Empty without data or an initial model. With a model alone, it has no covariance.
  const ArxEstimate& estimate() const { return estimate_; }
  // Whether the dynamics changed recently, as opposed to only the intercept or the noise.
  bool is_reidentifying() const { return is_reidentifying_; }
  // Whether any step at the current lag count was classified as an outlier or a change.
  bool has_anomaly() const { return has_anomaly_; }
  int lag_count() const { return lag_count_; }
  Index step_count() const { return step_count_; }  // Includes the history.
  Index segment_step_count() const { return segment_step_count_; }
  Index outlier_count() const { return outlier_count_; }
  Index change_count() const { return change_count_; }

  void SerializeState(Archive& archive);

 private:
  void InitializeFromModel(const LinearModel& model);
  void InitializeFromHistory(SampleSeries history);

  void DiscardOldSamples();
  void UpdatePosterior();
  bool IsRedundantSample(double leverage) const;
  void StartSegment(Index steps_since_change);
  void RefitSegment();
  void DiscardNonFinitePosterior();
  void ScheduleRefit();
  bool ReselectLagCountDuringWarmup();
  void ReselectLagCountAfterWarmup();
  void SetLagCount(int lag_count);
  // Fits `series` with a prior from `prior_specification_`, and removes its outliers.
  GaussInverseWishartStatistics FitSeries(SampleSeries& series) const;
  void UpdateEstimate();

  bool has_posterior() const { return posterior_.sample_count() > 0; }
  bool is_refit_scheduled() const { return next_refit_step_ > 0; }

  SignalDimensions signals_;
  bool auto_lags_;
  double forgetting_factor_;
  PriorSpecification prior_specification_;
  int lag_count_;

  SampleSeries series_;
  bool is_series_complete_ = true;  // It holds every sample that the posterior has used.
  Index segment_start_ = 0;         // An index into `series_`.
  Index segment_step_count_ = 0;
  Index next_refit_step_ = 1;          // A segment step count; 0 once refits have ended.
  Index lag_selection_start_ = 0;      // The first sample that lag selection uses during warm-up.
  Index next_lag_selection_size_ = 1;  // A size of `series_`; 0 after warm-up.
  bool is_reidentifying_ = false;
  bool has_anomaly_ = false;
  GaussInverseWishartStatistics previous_posterior_;  // Before the segment; may be empty.
  GaussInverseWishartStatistics posterior_;
  ChangeDetector change_detector_;

  Vector recent_regressor_mean_;  // Exponentially weighted.
  Index recent_regressor_count_ = 0;

  ArxEstimate estimate_;
  Matrix noise_whitener_;          // L⁻¹, where L L' is the estimate's noise covariance.
  double estimate_staleness_ = 0;  // The estimate is recomputed when this reaches 1.
  Index repeated_step_count_ = 0;
  Index step_count_ = 0;
  Index outlier_count_ = 0;
  Index change_count_ = 0;

  // Workspace of UpdatePosterior.
  Vector row_;
  Vector whitened_regressors_;
  Vector residuals_;
};

}  // namespace fpd::control
