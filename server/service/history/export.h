// Streams stored steps to a client.
#pragma once

#include <absl/status/status.h>

#include <functional>

#include "fpd/v1/history.pb.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

// Sends the selected rows in messages of about 1 MiB. Episodes are renumbered from 0, and two rows
// share one only if they are consecutive steps. No read transaction is open during `send`.
absl::Status ExportRows(storage::Store& store, const ValidatedEnvironment& environment,
                        const v1::Selection& selection,
                        const std::function<absl::Status(const v1::ExportResponse&)>& send);

}  // namespace fpd::service
