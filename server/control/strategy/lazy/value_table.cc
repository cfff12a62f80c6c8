#include "server/control/strategy/lazy/value_table.h"

#include <optional>
#include <utility>

#include "server/control/planning/nonlinear/value_iteration.h"
#include "server/control/strategy/lazy/lazy_problem.h"

namespace fpd::control {

bool ValueTableKey::CanServe(const ConstVectorRef& other_setpoint, const ActionLimits& other_limits,
                             const LocalModelNetwork* model) const {
  constexpr double kSetpointTolerance = 0.15;  // A standardized distance.
  const bool has_same_choices = limits.choices.rows() == 0
                                    ? other_limits.choices.rows() == 0
                                    : AreEqual(limits.choices, other_limits.choices);
  if (!has_same_choices || limits.min != other_limits.min || limits.max != other_limits.max) {
    return false;
  }
  if (model == nullptr) return setpoint == other_setpoint;
  return model->region().ComputeDistance(setpoint.data(), other_setpoint.data(), setpoint.size()) <
         kSetpointTolerance;
}

std::shared_ptr<const ActionValueTable> BuildValueTable(
    const std::shared_ptr<const LocalModelNetwork>& model, const ValueTableKey& key) {
  if (model == nullptr) return nullptr;
  std::optional<ActionValueTable> table =
      RunValueIteration(BuildLazyProblem(model, key.ideal, std::nullopt), key.setpoint, key.limits);
  return table ? std::make_shared<ActionValueTable>(*std::move(table)) : nullptr;
}

}  // namespace fpd::control
