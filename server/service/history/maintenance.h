// The ListSources, Exclude and Prune calls, which fpd/v1/history.proto specifies.
#pragma once

#include <absl/status/statusor.h>

#include "fpd/v1/history.pb.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

absl::StatusOr<v1::ListSourcesResponse> ListSources(storage::Store& store,
                                                    const ValidatedEnvironment& environment,
                                                    const v1::ListSourcesRequest& request);

absl::StatusOr<v1::ExcludeResponse> ExcludeSteps(storage::Store& store,
                                                 const ValidatedEnvironment& environment,
                                                 const v1::ExcludeRequest& request);

absl::StatusOr<v1::PruneResponse> PruneHistory(storage::Store& store,
                                               const ValidatedEnvironment& environment,
                                               const v1::PruneRequest& request);

}  // namespace fpd::service
