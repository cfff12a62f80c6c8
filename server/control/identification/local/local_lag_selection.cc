#include "server/control/identification/local/local_lag_selection.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "server/control/identification/local/local_model_fit.h"
#include "server/control/identification/local/transition_buffer.h"

namespace fpd::control {
namespace {

constexpr int kMaxNonlinearLagCount = 3;
constexpr Index kTargetForecastCount = 200;
constexpr Index kMinForecastSteps = 8;
// Each lag adds dimensions to the model, so more lags must reduce the error by these factors.
constexpr double kMinNonlinearImprovement = 1.25;
constexpr double kMinLinearImprovement = 1.1;
// In standard deviations of the history. Below this error, no lag is added.
constexpr double kForecastErrorTolerance = 0.005;

// Simulates `network` from the state in `first_row`, with the recorded inputs, until `end_row`.
Vector ForecastState(const LocalModelNetwork& network, Dynamics::Workspace& workspace,
                     const TransitionBuffer& episode, Index first_row, Index end_row) {
  Vector stage(episode.layout().stage_size());
  Vector state(episode.layout().state_size());
  for (Index row = first_row; row < end_row; ++row) {
    episode.CopyStage(row, stage.data());
    if (row > first_row) stage.head(state.size()) = state;
    network.PredictState(stage, workspace, state);
  }
  return state;
}

// Holdout validation of lag counts by the multi-step prediction error.
class LagCountValidator {
 public:
  struct Result {
    double error = INFINITY;  // The geometric mean over the outputs of (mean of √|error|)².
    bool is_linear = true;
  };

  // Splits long episodes, and holds out every third fragment.
  LagCountValidator(const SignalDimensions& signals, const std::vector<Episode>& history,
                    int max_lag_count)
      : signals_(signals), max_lag_count_(max_lag_count) {
    Index total_steps = 0;
    for (const Episode& episode : history) total_steps += episode.actions.rows();
    const Index max_fragment_steps =
        std::max<Index>(total_steps / 9, 3 * max_lag_count + kMinForecastSteps);
    Index fragment_count = 0;
    for (const Episode& episode : history) {
      for (Index first = 0; first < episode.actions.rows(); first += max_fragment_steps) {
        const Index step_count = std::min(max_fragment_steps, episode.actions.rows() - first);
        (++fragment_count % 3 == 2 ? validation_set_ : training_set_)
            .push_back({episode.outputs.middleRows(first, step_count + 1),
                        signals.disturbance_count > 0
                            ? episode.disturbances.middleRows(first, step_count + 1)
                            : RowMatrix(),
                        episode.actions.middleRows(first, step_count)});
      }
    }
    forecast_stride_ = 1 + total_steps / (3 * kTargetForecastCount);
  }

  Result EvaluateLagCount(int lag_count) const {
    const RegressorLayout layout(signals_, lag_count);
    TransitionBuffer training_buffer(layout);
    for (const Episode& episode : training_set_) training_buffer.AppendEpisode(episode);
    const std::shared_ptr<const LocalModelNetwork> network =
        FitLocalModelNetwork(TransitionIndex(layout).AddTransitions(training_buffer));
    if (network == nullptr) return {};
    const OperatingRegion& region = network->region();
    const std::unique_ptr<Dynamics::Workspace> workspace = network->CreateWorkspace();
    const Index forecast_steps = std::max<Index>(kMinForecastSteps, max_lag_count_);
    Vector root_sums = Vector::Zero(signals_.output_count);
    double forecast_count = 0;
    for (const Episode& episode : validation_set_) {
      TransitionBuffer buffer(layout);
      buffer.AppendEpisode(episode);
      const Index step_count = episode.actions.rows();
      for (Index first = max_lag_count_ - 1; first < step_count; first += forecast_stride_) {
        const Index end = std::min(step_count, first + forecast_steps);
        const Vector forecast = ForecastState(*network, *workspace, buffer, first, end);
        for (Index i = 0; i < root_sums.size(); ++i) {
          const double error = region.ComputeDifference(i, forecast[i], episode.outputs(end, i));
          // This order of operands maps NaN to the upper bound.
          root_sums[i] +=
              std::sqrt(std::min(3.0, std::abs(error) * region.standardizer.inverse_scale[i]));
        }
        ++forecast_count;
      }
    }
    if (forecast_count == 0) return {INFINITY, network->IsLinear()};
    return {std::exp(((root_sums / forecast_count).array().square() + 1e-9).log().mean()),
            network->IsLinear()};
  }

 private:
  SignalDimensions signals_;
  int max_lag_count_;
  Index forecast_stride_ = 1;
  std::vector<Episode> training_set_;
  std::vector<Episode> validation_set_;
};

}  // namespace

int SelectLocalModelLagCount(const SignalDimensions& signals, const std::vector<Episode>& history,
                             int min_arx_lag_count, int arx_lag_count) {
  if (arx_lag_count == 1) return 1;
  const LagCountValidator validator(signals, history, arx_lag_count);
  const LagCountValidator::Result full_order = validator.EvaluateLagCount(arx_lag_count);
  LagCountValidator::Result next = validator.EvaluateLagCount(1);
  for (int count = 1; count < std::min(kMaxNonlinearLagCount + 1, arx_lag_count); ++count) {
    const LagCountValidator::Result current = next;
    if (!current.is_linear && current.error < std::min(kForecastErrorTolerance, full_order.error)) {
      return count;
    }
    next = count + 1 < arx_lag_count ? validator.EvaluateLagCount(count + 1) : full_order;
    if (current.is_linear) continue;
    // A nonlinear model that predicts worse than a linear one has only fitted noise.
    const double max_error =
        std::min(kMinNonlinearImprovement * next.error,
                 (full_order.is_linear ? 1 : kMinNonlinearImprovement) * full_order.error);
    if (current.error <= max_error) return count;
  }
  // An overparameterized least-squares fit has spurious modes, which a controller would act on.
  for (int count = std::max(2, min_arx_lag_count); full_order.is_linear && count < arx_lag_count;
       count += (count + 1) / 2) {
    const LagCountValidator::Result current = validator.EvaluateLagCount(count);
    if (current.is_linear && current.error <= kMinLinearImprovement * full_order.error) {
      return count;
    }
  }
  return arx_lag_count;
}

}  // namespace fpd::control
