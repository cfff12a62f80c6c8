// One immutable revision of an environment, validated and converted to the control core's types.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "fpd/v1/environment.pb.h"
#include "server/control/math/types.h"
#include "server/control/model/known_model.h"
#include "server/control/model/state_layout.h"
#include "server/control/problem/action_limits.h"

namespace fpd::service {

struct ValidatedEnvironment {
  int64_t id = 0;  // Assigned by the store.
  v1::Environment message;
  control::SignalDimensions signals;
  std::optional<control::KnownModel> model;
  control::ActionLimits limits;
  // The range of each sensor; infinite where there is no limit.
  control::Vector state_min;
  control::Vector state_max;
};

// The caller sets the result's `id`.
absl::StatusOr<ValidatedEnvironment> ValidateEnvironment(const v1::Environment& message);

// Returns the first differing field among those that define the meaning of stored steps: the signal
// names and the sample time.
std::optional<std::string_view> FindChangedSignalField(const v1::Environment& left,
                                                       const v1::Environment& right);

}  // namespace fpd::service
