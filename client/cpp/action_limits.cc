#include "client/cpp/action_limits.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace fpd::inline client_api {
namespace {

constexpr double kUnlimited = std::numeric_limits<double>::infinity();

double GetLimit(const google::protobuf::RepeatedField<double>& limits, int index,
                double default_limit) {
  return index < limits.size() ? limits[index] : default_limit;
}

// Returns the row of action_choices nearest to `action`, among the rows with the smallest violation
// of the rate limit.
std::vector<double> FindNearestChoice(std::span<const double> action,
                                      std::span<const double> previous_action,
                                      const v1::Environment& environment) {
  const auto& choices = environment.action_choices().values();
  const int action_count = environment.actions_size();
  std::pair best_score(kUnlimited, kUnlimited);
  int best_offset = 0;
  for (int offset = 0; offset < choices.size(); offset += action_count) {
    double violation = 0;
    double squared_distance = 0;
    for (int i = 0; i < action_count; ++i) {
      const double choice = choices[offset + i];
      const double change = previous_action.empty() ? 0 : std::abs(choice - previous_action[i]);
      violation += std::max(0.0, change - GetLimit(environment.action_max_change(), i, kUnlimited));
      squared_distance += std::pow(choice - action[i], 2);
    }
    if (const std::pair score(violation, squared_distance); score < best_score) {
      best_score = score;
      best_offset = offset;
    }
  }
  return {choices.begin() + best_offset, choices.begin() + best_offset + action_count};
}

}  // namespace

// The range is applied after the rate limit, so that it takes precedence when `previous_action` is
// outside it.
std::vector<double> ProjectAction(std::vector<double> action,
                                  std::span<const double> previous_action,
                                  const v1::Environment& environment) {
  for (int i = 0; i < std::ssize(action); ++i) {
    if (!previous_action.empty()) {
      const double max_change = GetLimit(environment.action_max_change(), i, kUnlimited);
      action[i] =
          std::clamp(action[i], previous_action[i] - max_change, previous_action[i] + max_change);
    }
    action[i] = std::clamp(action[i], GetLimit(environment.action_min(), i, -kUnlimited),
                           GetLimit(environment.action_max(), i, kUnlimited));
  }
  if (environment.action_choices().values().empty()) return action;
  return FindNearestChoice(action, previous_action, environment);
}

}  // namespace fpd::inline client_api
