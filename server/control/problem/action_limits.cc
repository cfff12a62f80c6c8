#include "server/control/problem/action_limits.h"

#include <limits>
#include <utility>

namespace fpd::control {
namespace {

// Whether `action` differs from `limit` only by round-off, in an interval of this `width`.
bool IsAtLimit(double limit, double action, double width) {
  return std::abs(action - limit) < std::min(1e-11 * std::abs(action), 1e-6 * width);
}

// Returns the row nearest to `action`, among the choices that violate the rate limit least.
Index FindNearestChoice(const ActionLimits& limits, const Vector& previous_action,
                        const Vector& action) {
  const auto compute_rank = [&](Index row) {
    const auto choice = limits.choices.row(row).transpose();
    const double violation =
        previous_action.size() == 0
            ? 0
            : ((choice - previous_action).cwiseAbs() - limits.max_change).maxCoeff();
    return std::pair(std::max(violation, 0.0), (choice - action).squaredNorm());
  };
  Index nearest = 0;
  for (Index row = 1; row < limits.choices.rows(); ++row) {
    if (compute_rank(row) < compute_rank(nearest)) nearest = row;
  }
  return nearest;
}

}  // namespace

ActionLimits CreateUnboundedLimits(Index action_count) {
  const Vector infinity = Vector::Constant(action_count, std::numeric_limits<double>::infinity());
  return {.min = -infinity, .max = infinity, .max_change = infinity};
}

bool HasFiniteLimit(const ActionLimits& limits) {
  return limits.min.array().isFinite().any() || limits.max.array().isFinite().any() ||
         limits.max_change.array().isFinite().any();
}

void ClampAction(const ActionLimits& limits, const Vector& previous_action, Vector& action) {
  for (Index i = 0; i < action.size(); ++i) {
    if (!std::isfinite(action[i])) action[i] = previous_action.size() > 0 ? previous_action[i] : 0;
    const auto [lower, upper] = GetFeasibleInterval(limits, previous_action, i);
    action[i] = std::clamp(action[i], lower, upper);
    for (const double limit : {lower, upper}) {
      if (IsAtLimit(limit, action[i], upper - lower)) action[i] = limit;
    }
  }
}

void ProjectAction(const ActionLimits& limits, const Vector& previous_action, Vector& action) {
  ClampAction(limits, previous_action, action);
  if (limits.choices.rows() > 0) {
    action = limits.choices.row(FindNearestChoice(limits, previous_action, action)).transpose();
  }
}

}  // namespace fpd::control
