// The dashboard files, embedded at build time.
#pragma once

#include <string_view>

namespace fpd::assets {

extern const std::string_view kDashboardPage;
extern const std::string_view kDashboardIcon;
extern const std::string_view kDashboardStyle;
extern const std::string_view kDashboardScript;

}  // namespace fpd::assets
