// Validation of an ideal, and its conversion between a message and matrices.
#pragma once

#include <absl/status/statusor.h>

#include "fpd/v1/ideal.pb.h"
#include "server/control/problem/ideal.h"
#include "server/service/spec/validated_environment.h"

namespace fpd::service {

struct ValidatedIdeal {
  v1::Ideal message;  // Names all of the environment's signals, in the environment's order.
  control::Ideal distribution;
};

absl::StatusOr<ValidatedIdeal> ValidateIdeal(const v1::Ideal& ideal,
                                             const ValidatedEnvironment& environment);

// Sets the `state` and `action` of `message`.
void WriteIdealDistributions(const control::Ideal& ideal, v1::Ideal& message);

// False if `ideal` is only a reference to a stored ideal.
inline bool HasIdealDistributions(const v1::Ideal& ideal) {
  return ideal.has_state() || ideal.has_action();
}

}  // namespace fpd::service
