#include "server/control/model/local_model_network.h"

#include <algorithm>
#include <cstddef>
#include <utility>

namespace fpd::control {
namespace {

constexpr size_t kInterpolatedModelCount = 4;

}  // namespace

struct LocalModelNetwork::InterpolationWorkspace final : Workspace {
  Point query;
  NeighborSet nearest;
  Vector weights;
  Vector offset;       // Of the stage vector from one center.
  Vector mean_offset;  // The weighted mean over the centers.
  Vector increment;
};

LocalModelNetwork::LocalModelNetwork(Parameters parameters)
    : parameters_(std::move(parameters)), shift_sources_(parameters_.layout.GetShiftSources()) {
  if (!parameters_.is_linear) {
    center_tree_.emplace(parameters_.metric.StandardizeRows(region().sample_stages));
  }
}

std::unique_ptr<Dynamics::Workspace> LocalModelNetwork::CreateWorkspace() const {
  const Index stage_size = parameters_.layout.stage_size();
  const Index output_count = parameters_.layout.signals.output_count;
  auto workspace = std::make_unique<InterpolationWorkspace>();
  workspace->jacobian.resize(output_count, stage_size);
  workspace->query.resize(stage_size);
  workspace->offset.resize(stage_size);
  workspace->mean_offset.resize(stage_size);
  workspace->increment.resize(output_count);
  // These get the size of a search result, so that no prediction allocates. A linear network never
  // searches, and keeps local model 0 with weight 1.
  NeighborSet& nearest = workspace->nearest;
  nearest.max_count = kInterpolatedModelCount + 1;
  nearest.neighbors.resize(std::min<size_t>(nearest.max_count, region().sample_stages.rows()));
  ComputeInterpolationWeights(nearest, workspace->weights);
  return workspace;
}

// Sets the increment and its Jacobian. Each local model is extrapolated to `stage` with the mean of
// its own Jacobian and the interpolated one. This trapezoidal rule cancels the second-order error.
void LocalModelNetwork::InterpolateLocalModels(const double* stage,
                                               InterpolationWorkspace& workspace) const {
  RowMatrix& jacobian = workspace.jacobian;
  Vector& increment = workspace.increment;
  Vector& offset = workspace.offset;
  Vector& mean_offset = workspace.mean_offset;
  const Index output_count = jacobian.rows();
  const Index stage_size = jacobian.cols();
  increment.setZero();
  jacobian.setZero();
  mean_offset.setZero();
  for (Index k = 0; k < workspace.weights.size(); ++k) {
    const Index model_index = workspace.nearest.neighbors[k].id;
    const double weight = workspace.weights[k];
    for (Index j = 0; j < stage_size; ++j) {
      offset[j] = stage[j] - region().sample_stages(model_index, j);
      mean_offset[j] += weight * offset[j];
    }
    const double* gradient = &parameters_.jacobians(model_index, 0);
    for (Index i = 0; i < output_count; ++i, gradient += stage_size) {
      double linear_term = 0;
      for (Index j = 0; j < stage_size; ++j) {
        linear_term += gradient[j] * offset[j];
        jacobian(i, j) += weight * gradient[j];
      }
      increment[i] += weight * (region().sample_increments(model_index, i) + linear_term / 2);
    }
  }
  for (Index i = 0; i < output_count; ++i) {
    for (Index j = 0; j < stage_size; ++j) increment[i] += jacobian(i, j) * mean_offset[j] / 2;
  }
}

void LocalModelNetwork::PredictState(const ConstVectorRef& stage, Workspace& workspace,
                                     VectorRef next_state) const {
  auto& buffers = static_cast<InterpolationWorkspace&>(workspace);
  if (center_tree_) {
    parameters_.metric.StandardizePoint(stage.data(), buffers.query.data());
    center_tree_->FindNeighbors(buffers.query.data(), buffers.nearest);
    ComputeInterpolationWeights(buffers.nearest, buffers.weights);
  }
  InterpolateLocalModels(stage.data(), buffers);
  const Index output_count = buffers.increment.size();
  for (Index i = 0; i < output_count; ++i) {
    next_state[i] = stage[i] + buffers.increment[i];
    workspace.jacobian(i, i) += 1;
  }
  for (const PeriodicSignal& signal : region().periodic_signals) {
    next_state[signal.output_index] = signal.WrapValue(next_state[signal.output_index]);
  }
  for (Index i = output_count; const Index source : shift_sources_) next_state[i++] = stage[source];
}

void LocalModelNetwork::LinearizeDynamics(const ConstVectorRef& stage, Workspace& workspace,
                                          LinearModel& model) const {
  const StateLayout& layout = parameters_.layout;
  const Index output_count = layout.signals.output_count;
  Vector next_state(layout.state_size());
  PredictState(stage, workspace, next_state);
  const Matrix jacobian = workspace.jacobian;
  const Vector constant = next_state.head(output_count) - jacobian * stage;
  BuildLinearModel(layout, jacobian, constant, model);
  model.noise.diagonal().head(output_count) = parameters_.noise_standard_deviation.cwiseAbs2();
}

}  // namespace fpd::control
