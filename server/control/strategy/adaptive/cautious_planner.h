// Cautious control: linear MPC on an estimated ARX model, with a cost for parameter uncertainty.
#pragma once

#include <optional>

#include "server/control/identification/arx/gauss_inverse_wishart.h"
#include "server/control/math/archive.h"
#include "server/control/math/types.h"
#include "server/control/model/linear_model.h"
#include "server/control/model/state_layout.h"
#include "server/control/planning/linear/linear_mpc_planner.h"
#include "server/control/problem/decision_context.h"
#include "server/control/problem/ideal.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

// With noise covariance Σ and information matrix V, the expectation over the posterior adds
// ½ tr(PΣ) φ'V⁻¹φ  to the value ½ x'Px of the next state. This class passes that term to a
// LinearMpcPlanner as the Regularizer of a TrackingCost.
//
// An infinite-horizon design must also stabilize the model, whose unstable modes are mostly
// estimation error at first. If the resulting rule is not robustly stable over the posterior, the
// model's poles are scaled toward zero until it is.
class CautiousPlanner {
 public:
  struct DesignInputs {
    const SignalDimensions& signals;
    const ArxEstimate& estimate;
    const Ideal& ideal;
    Index step_count;            // Of the data behind `estimate`.
    bool has_unidentified_gain;  // See ExcitationGenerator.
  };

  explicit CautiousPlanner(std::optional<int> horizon) : horizon_(horizon) {}

  // The weight tr(PΣ) depends on the design, so each design takes it from the previous one.
  // ResetDesign starts this fixed-point iteration for a new ideal, and UpdateDesign continues it.
  void ResetDesign(const DesignInputs& inputs);
  void UpdateDesign(const DesignInputs& inputs);
  // Recomputes the latest design after SerializeState has restored its parameters.
  void RestoreDesign(const DesignInputs& inputs);

  bool has_design() const { return has_design_; }
  // Requires has_design().
  void ComputePolicy(const DecisionContext& context, Policy& policy) {
    mpc_.ComputePolicy(context, policy);
  }
  // Null if there is no design.
  const LinearModel* model() const { return has_design_ ? &mpc_.model() : nullptr; }

  // tr(PΣ): twice the cost per step that the noise causes.
  double noise_cost() const { return noise_cost_; }
  // tr(Σ P F X F' P), with closed-loop matrix F and state covariance X. An error in B with the
  // covariance vΣ perturbs the gain, at a cost per step of ½ Q v times this, where Q is the rule's
  // variance.
  double gain_error_sensitivity() const { return gain_error_sensitivity_; }

  void SerializeState(Archive& archive);

 private:
  // Each returns whether the design succeeded. The second changes only the pole scale of the
  // problem in `mpc_`, and so reuses the regularizer's Hessian.
  bool SetControlProblem(const DesignInputs& inputs);
  bool UpdatePoleScale(const DesignInputs& inputs);
  // Returns whether the design is acceptable, and if so updates the members that derive from it.
  bool EvaluateRobustness(const DesignInputs& inputs);

  std::optional<int> horizon_;
  LinearMpcPlanner mpc_;
  bool has_design_ = false;
  double pole_scale_ = 1;
  double noise_cost_ = 0;
  double noise_amplification_ = 1;  // tr(PΣ) / tr(WΣ) for the next design; W is the output weight.
  double gain_error_sensitivity_ = 0;
};

}  // namespace fpd::control
