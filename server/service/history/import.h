// The Import call: stores a stream of logs atomically.
#pragma once

#include <absl/status/statusor.h>

#include <functional>

#include "fpd/v1/history.pb.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

// `request` is the stream's first message. `read_next` overwrites its argument with the next one,
// or returns false at the end of the stream. The caller must hold Catalog::PinSignals.
absl::StatusOr<v1::ImportResponse> ImportLogs(
    storage::Store& store, const ValidatedEnvironment& environment, v1::ImportRequest request,
    const std::function<absl::StatusOr<bool>(v1::ImportRequest&)>& read_next);

}  // namespace fpd::service
