// The experiments of the two papers. docs/reference/papers.md describes them.
#pragma once

#include <absl/status/statusor.h>

#include "client/report/report.h"
#include "fpd/client.h"

namespace fpd::demo {

absl::StatusOr<report::Section> RunKarnyExperiment(const Client& client);
absl::StatusOr<report::Section> RunHelicopterExperiment(const Client& client);

}  // namespace fpd::demo
