// A linear model behind the Dynamics interface.
#pragma once

#include <memory>
#include <utility>

#include "server/control/model/dynamics.h"

namespace fpd::control {

class LinearDynamics final : public Dynamics {
 public:
  // The rows of `model` after the plant state must be the shift register of `layout`.
  LinearDynamics(const StateLayout& layout, LinearModel model)
      : layout_(layout), model_(std::move(model)) {}

  const LinearModel& model() const { return model_; }

  const StateLayout& GetStateLayout() const override { return layout_; }
  bool IsLinear() const override { return true; }
  std::unique_ptr<Workspace> CreateWorkspace() const override;
  void PredictState(const ConstVectorRef& stage, Workspace& workspace,
                    VectorRef next_state) const override;
  void LinearizeDynamics(const ConstVectorRef& /*stage*/, Workspace& /*workspace*/,
                         LinearModel& model) const override {
    model = model_;
  }

 private:
  StateLayout layout_;
  LinearModel model_;
};

}  // namespace fpd::control
