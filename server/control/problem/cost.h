// The interface through which planners use a stage cost.
#pragma once

#include <memory>

#include "server/control/math/types.h"
#include "server/control/problem/ideal.h"

namespace fpd::control {

// The linear-quadratic form of a stage cost: the divergence from `ideal`, plus the penalty
// ½ v'hessian v + gradient'v  on v = (state, action).
struct QuadraticCost {
  bool operator==(const QuadraticCost& other) const {
    return ideal == other.ideal && AreEqual(penalty_hessian, other.penalty_hessian) &&
           AreEqual(penalty_gradient, other.penalty_gradient) &&
           is_model_uncertain == other.is_model_uncertain;
  }

  Ideal ideal;
  Matrix penalty_hessian;  // Positive semidefinite. Both are empty if there is no penalty.
  Vector penalty_gradient;
  // The penalty reflects an estimated model, whose steady states are therefore uncertain too.
  bool is_model_uncertain = false;
};

// A least-squares stage cost  ½ |h(z, y') - reference|²  of the stage vector z and the next outputs
// y'. The reference carries the setpoints, so one cost serves any setpoint trajectory. Immutable,
// and so safe to share between threads; each caller owns a Workspace.
class Cost {
 public:
  // An implementation that needs more temporary storage derives from this.
  struct Workspace {
    virtual ~Workspace() = default;

    Vector residuals;                // h - reference, at the latest EvaluateCost.
    RowMatrix stage_jacobian;        // ∂h/∂z, at the latest LinearizeResiduals.
    RowMatrix next_output_jacobian;  // ∂h/∂y', likewise.
  };

  virtual ~Cost() = default;

  // Its members have their final sizes.
  virtual std::unique_ptr<Workspace> CreateWorkspace() const = 0;

  // Writes the reference of a step from `setpoint` to `next_setpoint`, for an ideal action mean.
  virtual void ComputeReference(const Vector& setpoint, const Vector& next_setpoint,
                                const Vector& action_mean, const Workspace& workspace,
                                VectorRef reference) const = 0;
  // Returns the cost, and sets workspace.residuals. Does not allocate.
  virtual double EvaluateCost(const ConstVectorRef& stage, const ConstVectorRef& next_outputs,
                              const ConstVectorRef& reference, Workspace& workspace) const = 0;
  // Sets the Jacobians in `workspace`, for a Gauss-Newton step. Does not allocate.
  virtual void LinearizeResiduals(const ConstVectorRef& stage, const ConstVectorRef& next_outputs,
                                  Workspace& workspace) const = 0;
  // Returns the form that an LQR design takes, valid near the setpoint at these disturbances.
  virtual QuadraticCost ApproximateCost(const ConstVectorRef& disturbances) const = 0;
};

}  // namespace fpd::control
