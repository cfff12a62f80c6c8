// Iterates over the part of a history that a v1::Selection specifies.
#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <functional>

#include "fpd/v1/history.pb.h"
#include "server/service/history/page.h"
#include "server/service/spec/validated_environment.h"
#include "storage/history.h"

namespace fpd::service {

// Visits the selected sources, oldest first.
absl::Status ForEachSource(const storage::History& history, const v1::Selection& selection,
                           const std::function<absl::Status(const storage::Source&)>& visit);

// Visits each contiguous range [begin, end) of selected rows, in order. Unless the source ends
// there, the page also holds row `end`, in which a session stores the range's last action.
absl::Status ForEachRowRange(
    const storage::History& history, const ValidatedEnvironment& environment,
    const storage::Source& source, const v1::Selection& selection,
    const std::function<absl::Status(const Page& page, size_t begin, size_t end)>& visit);

}  // namespace fpd::service
