// Design and OpenSession also apply their spec. These functions find how that affects the other
// sessions of the environment.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/service/catalog/catalog.h"

namespace fpd::service {

// Returns the first field in which `next` permits an action or a measurement that `current` does
// not.
std::optional<std::string_view> FindRelaxedLimit(const ValidatedEnvironment& current,
                                                 const ValidatedEnvironment& next);

// Returns messages for the user about new revisions and versions, and unmeasurable setpoints.
std::vector<std::string> BuildNotices(const Catalog::ApplyResult& result);

}  // namespace fpd::service
