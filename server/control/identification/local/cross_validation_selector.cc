#include "server/control/identification/local/cross_validation_selector.h"

#include <cmath>
#include <utility>

namespace fpd::control {
namespace {

// In more dimensions, no history is dense enough for local regression to improve the global model.
constexpr Index kMaxLocalRegressorCount = 12;
// A candidate replaces an earlier, simpler one only if the ratio of their errors is below this.
constexpr double kMaxAcceptedErrorRatio = 0.97;
constexpr int kMaxMetricStepCount = 3;  // Per regressor.

}  // namespace

CrossValidationSelector::CrossValidationSelector(LocalResidualRegression& local_regression,
                                                 IndexList validation_rows, Vector error_floor,
                                                 const PolynomialRegression& global_model)
    : local_regression_(local_regression),
      validation_rows_(std::move(validation_rows)),
      error_floor_(std::move(error_floor)),
      best_candidate_(EvaluateCandidate(global_model, 0)) {}

ModelCandidate CrossValidationSelector::EvaluateCandidate(const PolynomialRegression& global_model,
                                                          int neighbor_count) const {
  using enum LocalResidualRegression::SampleSelection;
  RowMatrix errors = global_model.residuals()(validation_rows_, Eigen::all);
  for (Index i = 0; neighbor_count > 0 && i < errors.rows(); ++i) {
    const LocalCorrection& correction = local_regression_.FitCorrection(
        global_model, validation_rows_[i], neighbor_count, kLeaveOut);
    errors.row(i) -= correction.value;
  }
  // The square root keeps one region with large errors from dominating the mean.
  const Vector mean_roots = errors.cwiseAbs().cwiseSqrt().colwise().mean();
  return {&global_model, neighbor_count, mean_roots.cwiseAbs2() + error_floor_};
}

bool CrossValidationSelector::TryCandidate(const PolynomialRegression& global_model,
                                           int neighbor_count) {
  ModelCandidate candidate = EvaluateCandidate(global_model, neighbor_count);
  const double error_ratio =
      std::exp((candidate.errors.array() / best_candidate_.errors.array()).log().mean());
  if (!(error_ratio < kMaxAcceptedErrorRatio)) return false;
  best_candidate_ = std::move(candidate);
  return true;
}

void CrossValidationSelector::TryLocalCorrections(const PolynomialRegression& global_model) {
  const Index regressor_count = local_regression_.regressor_count();
  if (regressor_count > kMaxLocalRegressorCount) return;
  for (const int neighbors_per_coefficient : {12, 4}) {
    const int neighbor_count = neighbors_per_coefficient * static_cast<int>(regressor_count + 1);
    if (2 * neighbor_count <= global_model.residuals().rows()) {
      TryCandidate(global_model, neighbor_count);
    }
  }
}

bool CrossValidationSelector::TryScaledMetric(Index regressor, double factor) {
  Standardizer previous_metric = local_regression_.metric();
  Standardizer metric = previous_metric;
  metric.inverse_scale[regressor] *= factor;
  local_regression_.SetMetric(std::move(metric));
  if (TryCandidate(*best_candidate_.global_model, best_candidate_.neighbor_count)) return true;
  local_regression_.SetMetric(std::move(previous_metric));
  return false;
}

void CrossValidationSelector::OptimizeMetric() {
  for (Index regressor = 0; regressor < local_regression_.regressor_count(); ++regressor) {
    for (const double factor : {2.5, 0.4}) {
      int step_count = 0;
      while (step_count < kMaxMetricStepCount && TryScaledMetric(regressor, factor)) ++step_count;
      if (step_count > 0) break;
    }
  }
}

}  // namespace fpd::control
