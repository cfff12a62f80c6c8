// The value tables that `lazy` sessions share: how one is built, and when it can be reused.
#pragma once

#include <memory>

#include "server/control/model/local_model_network.h"
#include "server/control/problem/action_limits.h"
#include "server/control/problem/ideal.h"

namespace fpd::control {

struct ActionValueTable;

// The inputs of value iteration, besides the model.
struct ValueTableKey {
  // Whether a table for this key also serves these arguments and the same ideal. iLQR compensates
  // for a small difference in the setpoint. `model` may be null.
  bool CanServe(const ConstVectorRef& other_setpoint, const ActionLimits& other_limits,
                const LocalModelNetwork* model) const;

  Ideal ideal;
  ActionLimits limits;
  Vector setpoint;
};

// Runs value iteration. Returns null if `model` is null or linear, or has too many dimensions.
std::shared_ptr<const ActionValueTable> BuildValueTable(
    const std::shared_ptr<const LocalModelNetwork>& model, const ValueTableKey& key);

inline bool IsValueTableReusable(const ValueTableKey& built, const ValueTableKey& requested,
                                 const LocalModelNetwork* model) {
  return built.ideal == requested.ideal &&
         built.CanServe(requested.setpoint, requested.limits, model);
}

}  // namespace fpd::control
