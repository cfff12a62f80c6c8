find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)

add_library(fpd_charts STATIC)
target_link_libraries(fpd_charts PUBLIC fpd_support)
fpd_embed(fpd_charts kChartScript ${CHART_JS} charts.js)
fpd_embed(fpd_charts kChartStyle charts.css)
