#include "server/service/catalog/spec_effects.h"

#include <fmt/core.h>

namespace fpd::service {

std::optional<std::string_view> FindRelaxedLimit(const ValidatedEnvironment& current,
                                                 const ValidatedEnvironment& next) {
  if (FindChangedSignalField(current.message, next.message)) return std::nullopt;
  const auto is_any_less = [](const control::Vector& left, const control::Vector& right) {
    return (left.array() < right.array()).any();
  };
  if (is_any_less(next.limits.min, current.limits.min)) return "action_min";
  if (is_any_less(current.limits.max, next.limits.max)) return "action_max";
  if (is_any_less(current.limits.max_change, next.limits.max_change)) return "action_max_change";
  if (current.message.has_action_choices() && !next.message.has_action_choices()) {
    return "action_choices";
  }
  if (is_any_less(next.state_min, current.state_min)) return "state_min";
  if (is_any_less(current.state_max, next.state_max)) return "state_max";
  if (next.message.safe_action_size() < current.message.safe_action_size()) return "safe_action";
  return std::nullopt;
}

std::vector<std::string> BuildNotices(const Catalog::ApplyResult& result) {
  const ValidatedEnvironment& environment = *result.environment;
  std::vector<std::string> notices;
  if (result.environment_changed && environment.message.revision() > 1) {
    notices.push_back(
        fmt::format("the spec made revision {} of environment '{}'; open sessions adopt its limits",
                    environment.message.revision(), environment.message.name()));
  }
  if (!result.ideal) return notices;
  const v1::Ideal& ideal = result.ideal->message;
  if (result.ideal_changed && ideal.version() > 1) {
    notices.push_back(
        fmt::format("the spec made version {} of ideal '{}'; sessions that are not pinned to a "
                    "version adopt it",
                    ideal.version(), ideal.name()));
  }
  for (int i = 0; i < ideal.state().mean_size(); ++i) {
    const double setpoint = ideal.state().mean(i);
    const double min = environment.state_min[i];
    const double max = environment.state_max[i];
    const bool is_measurable = min <= setpoint && setpoint <= max;
    if (is_measurable || result.ideal->distribution.state.precision(i, i) == 0) continue;
    notices.push_back(fmt::format(
        "the setpoint of '{}', {}, is outside the sensor range [state_min, state_max] = [{}, {}]",
        environment.message.states(i), setpoint, min, max));
  }
  return notices;
}

}  // namespace fpd::service
