// Aggregates a source's steps into bins for plotting.
//
// Every step is read, so no spike or fault is lost at any zoom level. A request scans for a bounded
// time and returns the step at which it stopped. Bins from separate responses can be merged, so the
// client loads a long history incrementally and then polls only for new steps. The server keeps no
// state.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "server/transport/http/call_context.h"

namespace fpd::http {

// Aggregates steps [`from`, `to`) into bins that start at multiples of `width`. A `page` is eight
// signals of each kind. Returns {"next", "bins"}. A bin has `step`, `rows`, `time` and `statuses`,
// and a [count, sum, min, max] for each of its `states`, `disturbances` and `applied`, and in a
// session also for its `setpoints`, `advised` and `costs`.
absl::StatusOr<std::string> GetSeries(const CallContext& call);

}  // namespace fpd::http
