#include "server/control/strategy/adaptive/cautious_planner.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/model/arx_model.h"
#include "server/control/model/linear_dynamics.h"
#include "server/control/problem/tracking_cost.h"

namespace fpd::control {
namespace {

// The regularizer's weight is this fraction of tr(PΣ), because cautious control ignores the dual
// effect: visiting uncertain regressors also reduces their uncertainty.
constexpr double kCautionFraction = 0.3;

// Returns  ½ weight (φ - φ̄)'V⁻¹(φ - φ̄)  with regressor mean φ̄, which is ½ weight φ'V⁻¹φ up to a
// constant. The disturbances are omitted, as no action affects them. It has rows whenever
// `estimate` has a covariance, even at zero weight: they mark the model as estimated.
Regularizer BuildUncertaintyRegularizer(const StateLayout& layout, const ArxEstimate& estimate,
                                        double weight) {
  if (!estimate.has_covariance()) return {};
  const Index sample_size = GetSampleSize(layout.signals);
  const Index row_count = estimate.covariance_factor.cols();
  const double scale = std::sqrt(weight);
  const std::vector<Index> stage_indices = GetRegressorIndices(layout);
  Regularizer regularizer{.jacobian = Matrix::Zero(row_count, layout.stage_size()),
                          .target = Vector::Zero(row_count)};
  for (Index j = 0; j < std::ssize(stage_indices); ++j) {
    if (j % sample_size >= layout.signals.output_count + layout.signals.action_count) continue;
    auto column = regularizer.jacobian.col(stage_indices[j]);
    column = scale * estimate.covariance_factor.row(1 + j);
    regularizer.target += estimate.regressor_mean[1 + j] * column;
  }
  return regularizer;
}

// Returns the estimated model with its poles multiplied by `pole_scale`. The intercept is adjusted
// so that the prediction at the regressor mean does not change.
LinearModel BuildScaledModel(const SignalDimensions& signals, const ArxEstimate& estimate,
                             double pole_scale) {
  Matrix coefficients = estimate.coefficients;
  double lag_scale = pole_scale;
  for (Index j = 1; j < coefficients.rows(); j += GetSampleSize(signals)) {
    coefficients.middleRows(j, signals.output_count) *= lag_scale;
    lag_scale *= pole_scale;
  }
  if (pole_scale < 1 && estimate.regressor_mean.size() > 0) {
    const Matrix intercept_change =
        Multiply(estimate.regressor_mean.transpose(), estimate.coefficients - coefficients);
    coefficients.row(0) += intercept_change;
  }
  return ConvertArxToStateSpace(signals, coefficients, estimate.noise_covariance);
}

// An unreliable model gives an arbitrary steady-state action. An ideal without an action mean then
// takes the mean of the applied actions instead.
Ideal BuildDesignIdeal(const CautiousPlanner::DesignInputs& inputs, double pole_scale) {
  const Vector& regressor_mean = inputs.estimate.regressor_mean;
  const bool is_model_unreliable = inputs.has_unidentified_gain || pole_scale < 1;
  Ideal ideal = inputs.ideal;
  if (is_model_unreliable && !ideal.action.mean && regressor_mean.size() > 0) {
    ideal.action.mean =
        regressor_mean.segment(1 + inputs.signals.output_count, inputs.signals.action_count);
  }
  return ideal;
}

// Returns tr(WΣ), a lower bound on tr(PΣ).
double ComputeMinNoiseCost(const CautiousPlanner::DesignInputs& inputs) {
  if (!inputs.estimate.has_covariance()) return 0;
  return inputs.ideal.state.precision.cwiseProduct(inputs.estimate.noise_covariance).sum();
}

}  // namespace

void CautiousPlanner::ResetDesign(const DesignInputs& inputs) {
  noise_amplification_ = 1;
  UpdateDesign(inputs);
  if (noise_cost_ > 0) UpdateDesign(inputs);
}

void CautiousPlanner::UpdateDesign(const DesignInputs& inputs) {
  has_design_ = false;
  if (!inputs.estimate.has_coefficients()) return;
  noise_cost_ = noise_amplification_ * ComputeMinNoiseCost(inputs);
  bool has_current_problem = false;  // The problem in `mpc_` is for these inputs.
  for (const double pole_scale : {1.0, 0.99, 0.95, 0.85, 0.7, 0.5, 0.25, 0.0}) {
    pole_scale_ = pole_scale;
    has_design_ = has_current_problem ? UpdatePoleScale(inputs) : SetControlProblem(inputs);
    has_current_problem |= has_design_;
    if (has_design_ && (noise_cost_ == 0 || EvaluateRobustness(inputs))) return;
  }
}

void CautiousPlanner::RestoreDesign(const DesignInputs& inputs) {
  has_design_ = has_design_ && SetControlProblem(inputs);
}

bool CautiousPlanner::SetControlProblem(const DesignInputs& inputs) {
  const StateLayout layout = CreateArxStateLayout(inputs.signals, inputs.estimate.coefficients);
  const ControlProblem problem{
      .dynamics = std::make_shared<LinearDynamics>(
          layout, BuildScaledModel(inputs.signals, inputs.estimate, pole_scale_)),
      .cost = std::make_shared<TrackingCost>(
          layout, BuildDesignIdeal(inputs, pole_scale_),
          BuildUncertaintyRegularizer(layout, inputs.estimate, kCautionFraction * noise_cost_)),
      .horizon = horizon_};
  return mpc_.SetProblem(problem).ok();
}

bool CautiousPlanner::UpdatePoleScale(const DesignInputs& inputs) {
  const QuadraticCost& cost = mpc_.solution().problem.cost;
  LqrProblem problem{.model = BuildScaledModel(inputs.signals, inputs.estimate, pole_scale_),
                     .cost = {.ideal = BuildDesignIdeal(inputs, pole_scale_),
                              .penalty_hessian = cost.penalty_hessian,
                              .penalty_gradient = cost.penalty_gradient,
                              .is_model_uncertain = cost.is_model_uncertain},
                     .horizon = horizon_};
  return mpc_.SetLqrProblem(std::move(problem)).ok();
}

// Parameter errors act as multiplicative noise. `mean_square_gain` is the variance that they add
// per unit of additive noise, so above 1 the loop is unstable in mean square over the posterior.
bool CautiousPlanner::EvaluateRobustness(const DesignInputs& inputs) {
  const LqrSolution& solution = mpc_.solution();
  const Matrix& gain = mpc_.gain();
  const Matrix& noise_covariance = inputs.estimate.noise_covariance;
  const Matrix& closed_loop = solution.closed_loop;
  const std::optional<Matrix> state_covariance = SolveLyapunov(closed_loop, mpc_.model().noise);
  gain_error_sensitivity_ = 0;
  // A finite-horizon rule need not be stabilizing.
  if (!state_covariance) return true;

  // The penalty's Hessian is V⁻¹ on (state, action), times the regularizer's weight.
  Matrix state_to_state_action(gain.cols() + gain.rows(), gain.cols());
  state_to_state_action << Matrix::Identity(gain.cols(), gain.cols()), -gain;
  const double mean_square_gain = ApplyCongruence(state_to_state_action, *state_covariance)
                                      .cwiseProduct(solution.problem.cost.penalty_hessian)
                                      .sum() /
                                  (kCautionFraction * noise_cost_);
  // The bound grows with the data: a mode that remains unstable in the estimate is real, and must
  // be stabilized despite its uncertainty.
  const double data_ratio =
      static_cast<double>(inputs.step_count) / (4 * inputs.estimate.coefficients.rows());
  if (mean_square_gain > 0.45 * std::max(1.0, data_ratio * data_ratio) && pole_scale_ > 0) {
    return false;
  }

  const Index n = noise_covariance.rows();
  const Matrix output_value_hessian = solution.value_hessian.topRows(n);
  gain_error_sensitivity_ =
      ApplyCongruence(Multiply(output_value_hessian, closed_loop), *state_covariance)
          .cwiseProduct(noise_covariance)
          .sum();
  // Extrapolates tr(PΣ) to its fixed point, with `mean_square_gain` as the iteration's slope.
  const double noise_cost = output_value_hessian.leftCols(n).cwiseProduct(noise_covariance).sum();
  const double fixed_point =
      (noise_cost - mean_square_gain * noise_cost_) / (1 - std::min(mean_square_gain, 0.8));
  noise_amplification_ = std::min(std::max(1.0, fixed_point / ComputeMinNoiseCost(inputs)), 1e4);
  return true;
}

void CautiousPlanner::SerializeState(Archive& archive) {
  archive.SerializeField("cautious.ready", has_design_);
  archive.SerializeField("cautious.damping", pole_scale_);
  archive.SerializeField("cautious.noise_cost", noise_cost_);
  archive.SerializeField("cautious.amplification", noise_amplification_);
  archive.SerializeField("cautious.stake", gain_error_sensitivity_);
}

}  // namespace fpd::control
