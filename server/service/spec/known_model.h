// Validation of an environment's state-space model.
#pragma once

#include <absl/status/statusor.h>

#include "fpd/v1/environment.pb.h"
#include "server/control/model/known_model.h"
#include "server/control/model/state_layout.h"

namespace fpd::service {

// Checks the sizes of environment.model against `signals`, and fills in the omitted matrices.
absl::StatusOr<control::KnownModel> ToKnownModel(const v1::Environment& environment,
                                                 const control::SignalDimensions& signals);

}  // namespace fpd::service
