// The stage cost of a Gaussian ideal, with an optional regularization term.
#pragma once

#include <memory>
#include <utility>

#include "server/control/model/state_layout.h"
#include "server/control/problem/cost.h"

namespace fpd::control {

// The term  ½ |jacobian z - target|²  on the stage vector z. Learning strategies use it to penalize
// states and actions at which their model is uncertain. It has no rows by default.
struct Regularizer {
  Matrix jacobian;
  Vector target;
};

// The Divergence from an ideal, plus a Regularizer. All methods but ApproximateCost require a
// layout without hidden states.
class TrackingCost final : public Cost {
 public:
  TrackingCost(const StateLayout& layout, Ideal ideal, Regularizer regularizer = {})
      : layout_(layout), ideal_(std::move(ideal)), regularizer_(std::move(regularizer)) {}

  std::unique_ptr<Workspace> CreateWorkspace() const override;
  void ComputeReference(const Vector& setpoint, const Vector& next_setpoint,
                        const Vector& action_mean, const Workspace& workspace,
                        VectorRef reference) const override;
  double EvaluateCost(const ConstVectorRef& stage, const ConstVectorRef& next_outputs,
                      const ConstVectorRef& reference, Workspace& workspace) const override;
  // The residuals are affine, so CreateWorkspace has already set the Jacobians.
  void LinearizeResiduals(const ConstVectorRef& /*stage*/, const ConstVectorRef& /*next_outputs*/,
                          Workspace& /*workspace*/) const override {}
  QuadraticCost ApproximateCost(const ConstVectorRef& disturbances) const override;

 private:
  StateLayout layout_;
  Ideal ideal_;
  Regularizer regularizer_;
};

}  // namespace fpd::control
