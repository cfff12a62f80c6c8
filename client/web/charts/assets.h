// Chart assets shared by the dashboard and the HTML reports, embedded at build time.
#pragma once

#include <string_view>

namespace fpd::assets {

extern const std::string_view kChartScript;  // Chart.js, followed by charts.js.
extern const std::string_view kChartStyle;   // charts.css.

}  // namespace fpd::assets
