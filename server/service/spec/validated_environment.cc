#include "server/service/spec/validated_environment.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "proto/support/status.h"
#include "server/service/spec/bounds.h"
#include "server/service/spec/fields.h"
#include "server/service/spec/known_model.h"

namespace fpd::service {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

absl::Status CheckEnvironmentName(const std::string& name) {
  const auto is_allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '-' || c == '.';
  };
  if (!name.empty() && name.size() <= kMaxEnvironmentNameBytes &&
      std::ranges::all_of(name, is_allowed)) {
    return absl::OkStatus();
  }
  return MakeInvalidArgumentError(
      "environment.name: must be 1 to {} letters, digits, '_', '-' and '.', but is '{}'",
      kMaxEnvironmentNameBytes, absl::CHexEscape(name.substr(0, kMaxEnvironmentNameBytes + 1)));
}

// `used_names` accumulates the names of all kinds of signal, which must be distinct.
absl::Status CheckSignalNames(const RepeatedString& names, int min_count, int max_count,
                              std::string_view field, std::set<std::string>& used_names) {
  if (names.size() < min_count || names.size() > max_count) {
    return MakeInvalidArgumentError("{}: has {} signals, but needs {} to {}", field, names.size(),
                                    min_count, max_count);
  }
  for (const std::string& name : names) {
    FPD_RETURN_IF_ERROR(CheckName(name, field));
    if (!used_names.insert(name).second) {
      return MakeInvalidArgumentError("{}: two signals are named '{}'", field, name);
    }
  }
  return absl::OkStatus();
}

// Returns one bound per signal. `unbounded` is the infinity that means no limit, and is the
// default.
absl::StatusOr<Vector> ToBoundVector(const RepeatedDouble& values, Index size, double unbounded,
                                     std::string_view signal_kind, std::string_view field) {
  if (values.empty()) return Vector::Constant(size, unbounded);
  RepeatedDouble finite_values = values;
  std::ranges::replace(finite_values, unbounded, 0.0);
  FPD_RETURN_IF_ERROR(CheckVector(finite_values, size, signal_kind, field));
  return ViewAsVector(values);
}

absl::StatusOr<std::pair<Vector, Vector>> ToSignalRange(const RepeatedDouble& min,
                                                        const RepeatedDouble& max,
                                                        const RepeatedString& names,
                                                        std::string_view signal_kind) {
  const std::string field = fmt::format("environment.{}", signal_kind);
  FPD_ASSIGN_OR_RETURN(Vector lower,
                       ToBoundVector(min, names.size(), -kInfinity, signal_kind, field + "_min"));
  FPD_ASSIGN_OR_RETURN(Vector upper,
                       ToBoundVector(max, names.size(), kInfinity, signal_kind, field + "_max"));
  for (int i = 0; i < names.size(); ++i) {
    if (lower[i] > upper[i]) {
      return MakeInvalidArgumentError("{}_min: {} is above {}_max, {}, for '{}'", field, lower[i],
                                      signal_kind, upper[i], names[i]);
    }
  }
  return std::pair(std::move(lower), std::move(upper));
}

absl::Status CheckActionInRange(const Vector& action, const control::ActionLimits& limits,
                                const RepeatedString& action_names, std::string_view field) {
  for (int i = 0; i < action_names.size(); ++i) {
    if (action[i] < limits.min[i] || action[i] > limits.max[i]) {
      return MakeInvalidArgumentError(
          "{}: is outside action_min and action_max: '{}' = {} is not in [{}, {}]", field,
          action_names[i], action[i], limits.min[i], limits.max[i]);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<control::RowMatrix> ToActionChoices(const v1::Environment& message,
                                                   const control::ActionLimits& limits) {
  constexpr std::string_view kField = "environment.action_choices";
  const Index choice_count = GetRowCount(message.action_choices(), message.actions_size());
  if (choice_count < 1 || choice_count > kMaxChoices) {
    return MakeInvalidArgumentError("{}: has {} choices, but needs 1 to {}", kField, choice_count,
                                    kMaxChoices);
  }
  FPD_ASSIGN_OR_RETURN(const Matrix choices, ToMatrix(message.action_choices(), choice_count,
                                                      message.actions_size(), kField));
  for (Index i = 0; i < choice_count; ++i) {
    FPD_RETURN_IF_ERROR(CheckActionInRange(choices.row(i), limits, message.actions(),
                                           fmt::format("{}[{}]", kField, i)));
  }
  return control::RowMatrix(choices);
}

absl::StatusOr<control::ActionLimits> ToActionLimits(const v1::Environment& message) {
  control::ActionLimits limits;
  FPD_ASSIGN_OR_RETURN(
      std::tie(limits.min, limits.max),
      ToSignalRange(message.action_min(), message.action_max(), message.actions(), "action"));
  FPD_ASSIGN_OR_RETURN(limits.max_change,
                       ToBoundVector(message.action_max_change(), message.actions_size(), kInfinity,
                                     "action", "environment.action_max_change"));
  if (const double smallest = limits.max_change.minCoeff(); smallest <= 0) {
    return MakeInvalidArgumentError(
        "environment.action_max_change: must be positive, but contains {}", smallest);
  }
  if (message.has_action_choices()) {
    FPD_ASSIGN_OR_RETURN(limits.choices, ToActionChoices(message, limits));
  }
  return limits;
}

absl::Status CheckSafeAction(const v1::Environment& message, const control::ActionLimits& limits) {
  constexpr std::string_view kField = "environment.safe_action";
  if (message.safe_action().empty()) return absl::OkStatus();
  FPD_RETURN_IF_ERROR(CheckVector(message.safe_action(), message.actions_size(), "action", kField));
  const Vector safe_action = ViewAsVector(message.safe_action());
  FPD_RETURN_IF_ERROR(CheckActionInRange(safe_action, limits, message.actions(), kField));
  Vector projected = safe_action;
  control::ProjectAction(limits, Vector(), projected);
  if (projected == safe_action) return absl::OkStatus();
  return MakeInvalidArgumentError(
      "{}: [{}] {}; the nearest feasible action is [{}]", kField,
      fmt::join(message.safe_action(), ", "),
      message.has_action_choices() ? "is not a row of action_choices"
                                   : "differs from a limit only by round-off",
      fmt::join(projected.data(), projected.data() + projected.size(), ", "));
}

}  // namespace

absl::StatusOr<ValidatedEnvironment> ValidateEnvironment(const v1::Environment& message) {
  FPD_RETURN_IF_ERROR(CheckEnvironmentName(message.name()));
  FPD_RETURN_IF_ERROR(CheckDescription(message.description(), "environment.description"));
  if (message.states().empty()) {
    return MakeInvalidArgumentError(
        "environment.states: is missing; give the whole environment, or only its name");
  }
  std::set<std::string> used_names;
  FPD_RETURN_IF_ERROR(
      CheckSignalNames(message.states(), 1, kMaxStates, "environment.states", used_names));
  FPD_RETURN_IF_ERROR(
      CheckSignalNames(message.actions(), 1, kMaxActions, "environment.actions", used_names));
  FPD_RETURN_IF_ERROR(CheckSignalNames(message.disturbances(), 0, kMaxDisturbances,
                                       "environment.disturbances", used_names));
  if (const double sample_time = message.sample_time();
      message.has_sample_time() && (!std::isfinite(sample_time) || sample_time <= 0)) {
    return MakeInvalidArgumentError(
        "environment.sample_time: must be a positive number of seconds, not {}", sample_time);
  }

  ValidatedEnvironment environment{
      .message = message,
      .signals = {message.states_size(), message.actions_size(), message.disturbances_size()}};
  FPD_ASSIGN_OR_RETURN(environment.limits, ToActionLimits(message));
  FPD_RETURN_IF_ERROR(CheckSafeAction(message, environment.limits));
  FPD_ASSIGN_OR_RETURN(
      std::tie(environment.state_min, environment.state_max),
      ToSignalRange(message.state_min(), message.state_max(), message.states(), "state"));
  if (message.has_model()) {
    FPD_ASSIGN_OR_RETURN(environment.model, ToKnownModel(message, environment.signals));
  }
  return environment;
}

std::optional<std::string_view> FindChangedSignalField(const v1::Environment& left,
                                                       const v1::Environment& right) {
  if (!std::ranges::equal(left.states(), right.states())) return "states";
  if (!std::ranges::equal(left.actions(), right.actions())) return "actions";
  if (!std::ranges::equal(left.disturbances(), right.disturbances())) return "disturbances";
  if (left.sample_time() != right.sample_time()) return "sample_time";
  return std::nullopt;
}

}  // namespace fpd::service
