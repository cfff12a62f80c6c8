// A nonlinear plant model that interpolates between local affine models.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "server/control/math/kd_tree.h"
#include "server/control/math/standardizer.h"
#include "server/control/math/types.h"
#include "server/control/model/behavior_policy.h"
#include "server/control/model/dynamics.h"
#include "server/control/model/operating_region.h"

namespace fpd::control {

// Local model i predicts the increment of the outputs, y' - y, at a stage vector z as
//
//   region.sample_increments[i] + jacobians[i] (z - region.sample_stages[i]).
//
// A prediction interpolates between the local models whose centers are nearest to z. The network is
// independent of any ideal, and its size is bounded regardless of the length of the history.
class LocalModelNetwork final : public Dynamics {
 public:
  struct Parameters {
    StateLayout layout;  // Has no hidden states.
    // A linear network has one sample stage and no support points.
    bool is_linear = false;
    OperatingRegion region;
    RowMatrix jacobians;  // Row i is the row-major Jacobian of local model i.
    // Defines "nearest": region.standardizer, with less weight on the coordinates along which the
    // Jacobians hardly vary.
    Standardizer metric;
    Vector noise_standard_deviation;  // Of each output's prediction error.
    double relative_error = 0;
    BehaviorPolicy behavior_policy;
    bool has_divergent_episode = false;
  };

  explicit LocalModelNetwork(Parameters parameters);

  const OperatingRegion& region() const { return parameters_.region; }
  // The typical prediction error, as a fraction of the standard deviation of the increments.
  double relative_error() const { return parameters_.relative_error; }
  // These two describe the history that the network was fitted to.
  const BehaviorPolicy& behavior_policy() const { return parameters_.behavior_policy; }
  bool has_divergent_episode() const { return parameters_.has_divergent_episode; }

  const StateLayout& GetStateLayout() const override { return parameters_.layout; }
  bool IsLinear() const override { return !center_tree_; }
  std::unique_ptr<Workspace> CreateWorkspace() const override;
  // `workspace` must come from this network, and `next_state` must not overlap `stage`.
  void PredictState(const ConstVectorRef& stage, Workspace& workspace,
                    VectorRef next_state) const override;
  void LinearizeDynamics(const ConstVectorRef& stage, Workspace& workspace,
                         LinearModel& model) const override;

 private:
  struct InterpolationWorkspace;

  void InterpolateLocalModels(const double* stage, InterpolationWorkspace& workspace) const;

  Parameters parameters_;
  std::vector<Index> shift_sources_;
  std::optional<KdTree> center_tree_;  // Absent if the network is linear.
};

}  // namespace fpd::control
