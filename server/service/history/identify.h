// The Identify call: an ARX model of an environment's history, with its uncertainty and warnings.
#pragma once

#include <absl/status/statusor.h>

#include "fpd/v1/identify.pb.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

// It can take a second, so do not call it on a thread that serves steps.
absl::StatusOr<v1::IdentifyResponse> IdentifyModel(storage::Store& store,
                                                   const ValidatedEnvironment& environment,
                                                   const v1::IdentifyRequest& request);

}  // namespace fpd::service
