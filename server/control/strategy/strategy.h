// The interface of a strategy: a composition of a model, a cost, constraints and a planner that
// maps a Markov state to a policy. The Controller adds state estimation, offset removal and
// sampling.
#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "server/control/math/archive.h"
#include "server/control/math/signal_names.h"
#include "server/control/model/linear_dynamics.h"
#include "server/control/model/transition.h"
#include "server/control/problem/action_limits.h"
#include "server/control/problem/decision_context.h"
#include "server/control/problem/ideal.h"
#include "server/control/problem/policy.h"

namespace fpd::control {

// The session options that affect decisions; see fpd/v1/session.proto.
struct StrategyOptions {
  bool sample = true;
  uint64_t seed = 0;
  std::optional<int> horizon;
  std::optional<bool> offset_free;
  std::optional<double> forgetting;
  bool auto_lags = false;  // The user did not fix the lag count, so the strategy may change it.
};

// The arguments of a strategy and its controller. The caller has validated sizes, finiteness and
// definiteness.
struct StrategyConfig {
  SignalDimensions signals;
  std::shared_ptr<const LinearDynamics> dynamics;  // The user's model; null if there is none.
  ActionLimits limits;
  Ideal ideal;
  StrategyOptions options;
  SignalNames output_names;
  SignalNames action_names;
};

class Strategy : public Serializable {
 public:
  // Switches to `ideal` and keeps what was learned. A failure changes nothing.
  virtual absl::Status SetIdeal(const Ideal& ideal) = 0;

  // Called for each valid transition.
  virtual void ObserveTransition(const Transition& /*transition*/) {}

  // Overwrites `policy`, whose storage is reused between steps. The rule is always finite.
  virtual void ComputePolicy(const DecisionContext& context, Policy& policy) = 0;

  // The model, or its local linearization, behind the latest policy; null if there is none.
  virtual const LinearModel* GetLinearModel() const { return nullptr; }

  // The number of output lags that the state must have from now on, at most kMaxLagCount, or 0 for
  // no change. Queried before each ComputePolicy.
  virtual int GetRequiredLagCount() const { return 0; }

  // A strategy created from the same config and then restored continues bit for bit, unless it
  // reads a history that other sessions change.
  void SerializeState(Archive& /*archive*/) override {}
};

}  // namespace fpd::control
