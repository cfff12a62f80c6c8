#include "server/control/identification/arx/recursive_arx_estimator.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "server/control/identification/arx/empirical_bayes.h"
#include "server/control/identification/arx/lag_selection.h"
#include "server/control/identification/arx/outlier_removal.h"
#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/model/arx_model.h"

namespace fpd::control {
namespace {

constexpr Index kMaxRefitSteps = 1000;       // On a longer segment, RLS is as accurate as a refit.
constexpr Index kMaxSeriesSize = 4000;       // In samples, including the history.
constexpr Index kMaxStepsSinceChange = 128;  // The limit on backdating a change point.
constexpr Index kLookbackSampleCount = kMaxStepsSinceChange + kMaxLagCount;
constexpr Index kRegressorMeanWindowSteps = 64;

}  // namespace

RecursiveArxEstimator::RecursiveArxEstimator(ArxEstimatorConfig config,
                                             const LinearModel* initial_model,
                                             const std::vector<Episode>& history)
    : signals_(config.signals),
      auto_lags_(config.auto_lags),
      forgetting_factor_(config.forgetting_factor),
      prior_specification_{.equilibrium = std::move(config.equilibrium),
                           .signal_scales = std::move(config.signal_scales)},
      lag_count_(config.lag_count),
      series_(signals_) {
  if (initial_model != nullptr || !auto_lags_) next_lag_selection_size_ = 0;
  if (initial_model != nullptr) InitializeFromModel(*initial_model);
  InitializeFromHistory({signals_, history});
}

void RecursiveArxEstimator::InitializeFromModel(const LinearModel& model) {
  const Index max_lag_count = std::min<Index>(model.A.rows(), kMaxLagCount);
  ArxModel arx = ConvertStateSpaceToArx(signals_, model, lag_count_);
  while (auto_lags_ && !arx.is_exact && lag_count_ < max_lag_count) {
    arx = ConvertStateSpaceToArx(signals_, model, ++lag_count_);
  }
  // If the outputs determine the state, the coefficients of older lags are zero.
  const ArxModel first_order = ConvertStateSpaceToArx(signals_, model, 1);
  if (first_order.is_exact) {
    arx.coefficients.setZero();
    arx.coefficients.topRows(first_order.coefficients.rows()) = first_order.coefficients;
  }
  prior_specification_.coefficients = arx.coefficients;
  estimate_.coefficients = std::move(arx.coefficients);
  estimate_.noise_covariance = ApplyCongruence(model.C, model.noise);
}

void RecursiveArxEstimator::InitializeFromHistory(SampleSeries history) {
  RemoveJumpOutliers(history);
  step_count_ = history.CountRegressionRows(lag_count_);
  if (step_count_ == 0) return;
  previous_posterior_ = FitSeries(history);
  posterior_ = previous_posterior_;
  is_series_complete_ = auto_lags_ && history.size() < kMaxSeriesSize - kMaxRefitSteps;
  if (is_series_complete_) series_ = std::move(history);
  segment_start_ = series_.size();
  if (step_count_ >= kInitialPhaseSteps || !is_series_complete_) next_lag_selection_size_ = 0;
  UpdateEstimate();
}

GaussInverseWishartStatistics RecursiveArxEstimator::FitSeries(SampleSeries& series) const {
  const ArxPrior prior = SelectPrior(series, lag_count_, prior_specification_);
  return FitWithoutOutliers(series, lag_count_, prior).statistics;
}

bool RecursiveArxEstimator::AddTransition(const Transition& transition) {
  const bool is_contiguous =
      segment_step_count_ > 0 && series_.EndsWithState(transition.state, lag_count_);
  // Identical transitions from a plant in steady state are not independent evidence.
  repeated_step_count_ =
      is_contiguous && series_.IsRepeatedTransition(transition) ? repeated_step_count_ + 1 : 0;
  if (repeated_step_count_ > kMaxLagCount) return false;

  DiscardOldSamples();
  if (!is_contiguous) series_.StartEpisode(transition.state, lag_count_);
  series_.AppendTransition(transition);
  // The series keeps up to kMaxLagCount repetitions, which lag selection needs to measure a delay.
  if (repeated_step_count_ > lag_count_) return false;
  ++segment_step_count_;
  ++step_count_;
  if (has_posterior()) UpdatePosterior();
  if (ReselectLagCountDuringWarmup() ||
      (is_refit_scheduled() && segment_step_count_ >= next_refit_step_)) {
    RefitSegment();
  } else if (estimate_staleness_ < 1) {
    return false;
  }
  if (!has_posterior()) return false;
  UpdateEstimate();
  return true;
}

// Keeps the segment while it will be refitted, and otherwise enough samples to backdate a change.
void RecursiveArxEstimator::DiscardOldSamples() {
  const Index max_size = is_refit_scheduled() ? kMaxSeriesSize : 2 * kLookbackSampleCount;
  const Index discard_count =
      (is_refit_scheduled() ? segment_start_ : series_.size()) - kLookbackSampleCount;
  if (series_.size() <= max_size || discard_count <= 0) return;
  series_ = series_.CopyRange(discard_count);
  segment_start_ = std::max<Index>(segment_start_ - discard_count, 0);
  is_series_complete_ = false;
}

void RecursiveArxEstimator::UpdatePosterior() {
  constexpr double kMaxNoiseSampleCount = 1000;
  constexpr double kMaxStepsBetweenEstimates = 256;
  const Index t = series_.size() - 1;
  const Index p = posterior_.regressor_count();
  series_.GetRegressionRow(t, lag_count_, row_);
  posterior_.ComputeInnovation(row_);
  whitened_regressors_ = row_.head(p);
  const double leverage = whitened_regressors_.squaredNorm();

  // To allow for nonlinearity, 1/20 of the predicted increment adds to the innovation's standard
  // deviation in quadrature. `residuals_` first holds that increment.
  const auto innovation = row_.tail(signals_.output_count);
  residuals_ = series_.GetOutputs(t) - series_.GetOutputs(t - 1) - innovation;
  const double squared_increment =
      noise_whitener_.lazyProduct(residuals_).squaredNorm() / signals_.output_count;
  residuals_ =
      noise_whitener_.lazyProduct(innovation) / std::sqrt(1 + leverage + squared_increment / 400);

  switch (change_detector_.ClassifyResidual(whitened_regressors_, residuals_,
                                            posterior_.sample_count(), lag_count_)) {
    case ChangeDetector::ResidualClass::kChange:
      StartSegment(change_detector_.GetStepsSinceChange());
      return;
    case ChangeDetector::ResidualClass::kOutlier:
      ++outlier_count_;
      // With fewer samples, the noise estimate is unreliable.
      has_anomaly_ |= posterior_.sample_count() >= 2 * p;
      return;
    case ChangeDetector::ResidualClass::kNormal:
      break;
  }
  if (!(leverage < 1e100)) return;
  series_.GetRegressionRow(t, lag_count_, row_);
  if (recent_regressor_count_ == 0) recent_regressor_mean_.setZero(p);
  ++recent_regressor_count_;
  recent_regressor_mean_ += (row_.head(p) - recent_regressor_mean_) /
                            std::min(recent_regressor_count_, kRegressorMeanWindowSteps);
  estimate_staleness_ += 1 / kMaxStepsBetweenEstimates;
  if (IsRedundantSample(leverage)) return;

  double max_noise_sample_count = kMaxNoiseSampleCount;
  if (forgetting_factor_ < 1) {
    // Each step discounts one of p directions, so the factor is raised to the power p.
    posterior_.ApplyDirectionalForgetting(whitened_regressors_,
                                          std::max(std::pow(forgetting_factor_, p), 0.1));
    max_noise_sample_count = std::clamp(1 / (1 - forgetting_factor_), 50.0, kMaxNoiseSampleCount);
  }
  posterior_.LimitNoiseSampleCount(max_noise_sample_count);
  posterior_.AddRow(row_);

  // The leverages sum to p while the data grow by a factor of e. The estimate is therefore
  // recomputed after 5% more data, and sooner after large residuals.
  estimate_staleness_ += leverage * (1 + residuals_.squaredNorm() / residuals_.size()) / (0.1 * p);
}

// Lags only approximate hidden states. Unlimited data from one setpoint under one feedback rule
// would bias that approximation toward the measurement noise, and outweigh the few samples that
// excite the plant. A sample is therefore skipped once the posterior holds enough similar ones.
bool RecursiveArxEstimator::IsRedundantSample(double leverage) const {
  constexpr double kMaxSimilarSampleCount = 2000;
  return lag_count_ > 1 && !is_refit_scheduled() && forgetting_factor_ == 1 &&
         leverage * kMaxSimilarSampleCount < static_cast<double>(posterior_.regressor_count());
}

void RecursiveArxEstimator::StartSegment(Index steps_since_change) {
  ++change_count_;
  has_anomaly_ = true;
  const bool had_valid_first_order_model =
      segment_step_count_ >= kInitialPhaseSteps && lag_count_ == 1;
  previous_posterior_ = posterior_;
  segment_step_count_ = std::min({steps_since_change, kMaxStepsSinceChange, series_.size() - 1});
  segment_start_ = series_.size() - segment_step_count_;
  // Repeated alarms from the start indicate too few lags, so lag selection keeps those samples. But
  // data that span a true change would make a first-order plant appear to need more lags.
  if (had_valid_first_order_model) lag_selection_start_ = segment_start_;
  next_refit_step_ = 1;
  change_detector_ = {};
}

void RecursiveArxEstimator::RefitSegment() {
  if (auto_lags_ && next_lag_selection_size_ == 0 && !change_detector_.IsChangeSuspected()) {
    ReselectLagCountAfterWarmup();
  }
  const bool has_previous_posterior = previous_posterior_.sample_count() > 0;
  const Index first =
      has_previous_posterior ? std::max<Index>(segment_start_ - kLookbackSampleCount, 0) : 0;
  SampleSeries recent = series_.CopyRange(first);
  RemoveJumpOutliers(recent);
  if (has_previous_posterior) {
    ArxPosterior fit = FitWithoutOutliers(
        recent, lag_count_, BuildPriorFromPosterior(previous_posterior_), segment_start_ - first);
    posterior_ = std::move(fit.statistics);
    is_reidentifying_ = change_count_ > 0 && fit.prior_weight < 1;
    DiscardNonFinitePosterior();
  } else if (recent.CountRegressionRows(lag_count_) > 0) {
    posterior_ = FitSeries(recent);
    is_reidentifying_ = false;
    DiscardNonFinitePosterior();
  }
  ScheduleRefit();
}

// A non-finite posterior would classify every later step as an outlier, and so never recover.
void RecursiveArxEstimator::DiscardNonFinitePosterior() {
  if (!posterior_.factor().allFinite()) posterior_ = previous_posterior_ = {};
}

void RecursiveArxEstimator::ScheduleRefit() {
  constexpr Index kMaxStepsWithContinuousRefit = 16;
  const Index steps = segment_step_count_;
  // A refit weights all its samples equally, so it must not span more than the forgetting factor's
  // effective window.
  const bool is_final_refit =
      steps >= kMaxRefitSteps ||
      (steps * (1 - forgetting_factor_) >= 1 && steps >= 8 * CountRegressors(signals_, lag_count_));
  if (is_final_refit && has_posterior()) {
    next_refit_step_ = 0;
    previous_posterior_ = {};
    is_reidentifying_ = false;
  } else if (steps < kMaxStepsWithContinuousRefit || !has_posterior()) {
    next_refit_step_ = steps + 1;
  } else {
    next_refit_step_ = steps + steps / (steps < kInitialPhaseSteps ? 2 : 1);
  }
}

// With too few lags, the controller may drive the plant in the wrong direction. The lag count is
// therefore reselected often, and immediately after a large residual. Returns whether it changed.
bool RecursiveArxEstimator::ReselectLagCountDuringWarmup() {
  if (series_.size() > kWarmupSteps) next_lag_selection_size_ = 0;
  if (next_lag_selection_size_ == 0) return false;
  const bool is_urgent = change_detector_.IsChangeSuspected() || next_refit_step_ == 1;
  if (series_.size() < next_lag_selection_size_ && !is_urgent) return false;
  const Index sample_count = series_.size() - lag_selection_start_;
  const bool is_frequent = sample_count < kInitialPhaseSteps || lag_count_ > 1;
  next_lag_selection_size_ = series_.size() + 1 + sample_count / (is_frequent ? 7 : 3);
  SampleSeries samples = series_.CopyRange(lag_selection_start_);
  RemoveJumpOutliers(samples);
  const int lag_count = SelectLagCountOnline(samples, lag_count_);
  if (lag_count == lag_count_) return false;

  // Earlier alarms are attributed to the wrong lag count, so the whole series becomes one segment.
  SetLagCount(lag_count);
  lag_selection_start_ = segment_start_ = 0;
  segment_step_count_ = series_.size() - 1;
  previous_posterior_ = {};
  return true;
}

// The lag count now only increases. Above 2 it does so only if `series_` is complete, as the
// information from discarded samples would be lost.
void RecursiveArxEstimator::ReselectLagCountAfterWarmup() {
  if (!has_posterior() || (!is_series_complete_ && lag_count_ > 2)) return;
  const bool has_initial_model = prior_specification_.coefficients.size() > 0;
  if (segment_step_count_ < (has_initial_model ? kWarmupSteps : 8)) return;
  SampleSeries samples = series_;
  RemoveJumpOutliers(samples);
  const SampleSeries segment = samples.CopyRange(segment_start_ - 1);
  if (!HasCorrelatedResiduals(segment, posterior_.ComputeCoefficients())) return;
  // Data that span a true change would make a first-order plant appear to need more lags.
  const LagSelection selection = SelectLagCounts(lag_count_ == 1 ? segment : samples);
  const int lag_count = selection.for_control;
  const bool is_significant_increase =
      std::min(selection.for_prediction, lag_count) > lag_count_ && 4 * lag_count >= 5 * lag_count_;
  if (!is_significant_increase || segment.CountRegressionRows(lag_count) == 0) return;

  SetLagCount(lag_count);
  // The samples before the segment are refitted too, as they give its prior.
  SampleSeries earlier = samples.CopyRange(0, segment_start_);
  const bool has_enough_rows =
      earlier.CountRegressionRows(lag_count_) >= CountRegressors(signals_, lag_count_);
  previous_posterior_ = has_enough_rows ? FitSeries(earlier) : GaussInverseWishartStatistics();
}

void RecursiveArxEstimator::SetLagCount(int lag_count) {
  lag_count_ = lag_count;
  has_anomaly_ = false;
  recent_regressor_count_ = 0;
  change_detector_ = {};
}

void RecursiveArxEstimator::UpdateEstimate() {
  estimate_ = posterior_.ComputeEstimate();
  // Cautious control penalizes deviations from the regressor mean, so an outdated mean would cause
  // a steady-state error.
  if (recent_regressor_count_ >= kRegressorMeanWindowSteps) {
    estimate_.regressor_mean = recent_regressor_mean_;
  }
  const Matrix identity = Matrix::Identity(signals_.output_count, signals_.output_count);
  const std::optional<Matrix> noise_factor = FactorCholesky(estimate_.noise_covariance);
  noise_whitener_ = noise_factor ? SolveLinearSystem(*noise_factor, identity) : identity;
  estimate_staleness_ = 0;
}

void RecursiveArxEstimator::SerializeState(Archive& archive) {
  archive.SerializeField("learner.model", prior_specification_.coefficients);
  archive.SerializeField("learner.lags", lag_count_);
  archive.SerializeField("learner.scales", prior_specification_.signal_scales);
  archive.SerializeField("learner.rest", prior_specification_.equilibrium);
  series_.SerializeState("learner.trace", archive);
  archive.SerializeField("learner.whole", is_series_complete_);
  archive.SerializeField("learner.epoch", lag_selection_start_);
  archive.SerializeField("learner.next_review", next_lag_selection_size_);
  archive.SerializeField("learner.relearning", is_reidentifying_);
  archive.SerializeField("learner.surprised", has_anomaly_);
  archive.SerializeField("learner.recent", recent_regressor_mean_);
  archive.SerializeField("learner.recent_steps", recent_regressor_count_);
  archive.SerializeField("learner.start", segment_start_);
  archive.SerializeField("learner.next_fit", next_refit_step_);
  archive.SerializeField("learner.fresh", segment_step_count_);
  previous_posterior_.SerializeState("learner.earlier", archive);
  posterior_.SerializeState("learner.belief", archive);
  change_detector_.SerializeState(archive);
  estimate_.SerializeState("learner.estimate", archive);
  archive.SerializeField("learner.whitener", noise_whitener_);
  archive.SerializeField("learner.moved", estimate_staleness_);
  archive.SerializeField("learner.repeats", repeated_step_count_);
  archive.SerializeField("learner.steps", step_count_);
  archive.SerializeField("learner.outliers", outlier_count_);
  archive.SerializeField("learner.changes", change_count_);
}

}  // namespace fpd::control
