// The interface through which planners use a plant model, whether given or learned.
#pragma once

#include <memory>

#include "server/control/math/types.h"
#include "server/control/model/linear_model.h"
#include "server/control/model/state_layout.h"

namespace fpd::control {

// The discrete-time dynamics x' = f(z) on the stage vector z = (state, disturbances, action).
// Immutable, and so safe to share between threads; each caller owns a Workspace.
class Dynamics {
 public:
  // An implementation that needs more temporary storage derives from this.
  struct Workspace {
    virtual ~Workspace() = default;

    // The first plant_state_size() rows of ∂f/∂z, at the latest prediction.
    RowMatrix jacobian;
  };

  virtual ~Dynamics() = default;

  virtual const StateLayout& GetStateLayout() const = 0;
  // Whether f is affine, so that one linearization holds everywhere.
  virtual bool IsLinear() const = 0;
  virtual std::unique_ptr<Workspace> CreateWorkspace() const = 0;

  // Writes f(stage) to `next_state`, and sets workspace.jacobian. Does not allocate.
  virtual void PredictState(const ConstVectorRef& stage, Workspace& workspace,
                            VectorRef next_state) const = 0;
  // Sets `model` to the first-order Taylor expansion of f at `stage`, with the process noise.
  virtual void LinearizeDynamics(const ConstVectorRef& stage, Workspace& workspace,
                                 LinearModel& model) const = 0;
};

}  // namespace fpd::control
