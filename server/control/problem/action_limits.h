// Actuator range and rate limits, and the projection of an action onto them.
#pragma once

#include <algorithm>
#include <cmath>

#include "server/control/math/types.h"

namespace fpd::control {

// One entry per action; infinite where there is no limit.
struct ActionLimits {
  Vector min;
  Vector max;
  Vector max_change;  // Per step.
  RowMatrix choices;  // A finite action set, one action per row; no rows for continuous actions.
};

struct Interval {
  double lower = 0;
  double upper = 0;
};

ActionLimits CreateUnboundedLimits(Index action_count);
bool HasFiniteLimit(const ActionLimits& limits);

// Returns the feasible values of action `index` after `previous_action`, which is null before the
// first action. If the range and the rate limit conflict, the range has priority.
inline Interval GetFeasibleInterval(const ActionLimits& limits, const double* previous_action,
                                    Index index) {
  const double min = limits.min[index];
  const double max = limits.max[index];
  if (previous_action == nullptr || std::isinf(limits.max_change[index])) return {min, max};
  // Rounds toward the previous value, so that the change as computed never exceeds the limit.
  const auto add_change = [previous = previous_action[index]](double change) {
    const double sum = previous + change;
    return std::abs(sum - previous) > std::abs(change) ? std::nextafter(sum, previous) : sum;
  };
  return {std::clamp(add_change(-limits.max_change[index]), min, max),
          std::clamp(add_change(limits.max_change[index]), min, max)};
}

// Here and below, `previous_action` is empty before the first action.
inline Interval GetFeasibleInterval(const ActionLimits& limits, const Vector& previous_action,
                                    Index index) {
  return GetFeasibleInterval(limits, previous_action.size() > 0 ? previous_action.data() : nullptr,
                             index);
}

// Clamps each entry of `action` to its feasible interval, and snaps it to an endpoint that it
// misses only by round-off. A non-finite entry is first replaced by its previous value, or by zero.
void ClampAction(const ActionLimits& limits, const Vector& previous_action, Vector& action);

// Clamps `action`, and then replaces it with the nearest of limits.choices, if there are any.
void ProjectAction(const ActionLimits& limits, const Vector& previous_action, Vector& action);

}  // namespace fpd::control
