#include "client/report/report.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>
#include <utility>

#include "client/web/charts/assets.h"
#include "proto/text/write.h"

namespace fpd::report {
namespace {

// A long series is divided into about this many buckets, one or two per pixel.
constexpr size_t kBucketCount = 1000;

std::string EscapeHtml(const std::string& text) {
  return absl::StrReplaceAll(
      text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

// Min-max downsampling: keeps each bucket's endpoints, extremes and first NaN. With `log_x`, the
// bucket width grows with the index.
std::set<size_t> SelectPointIndices(const Series& series, bool log_x) {
  const std::vector<double>& y = series.y;
  std::set<size_t> indices;
  for (size_t begin = 0, end = 0; begin < y.size(); begin = end) {
    end = std::min(y.size(), begin + 1 + (log_x ? begin * 10 : y.size()) / kBucketCount);
    indices.insert(begin);
    if (series.style == SeriesStyle::kPoints) continue;  // Extremes would bias a scatter plot.
    size_t min_index = begin;
    size_t max_index = begin;
    size_t gap_index = begin;
    for (size_t i = begin; i < end; ++i) {
      if (y[i] < y[min_index] || std::isnan(y[min_index])) min_index = i;
      if (y[i] > y[max_index] || std::isnan(y[max_index])) max_index = i;
      if (!std::isnan(y[gap_index]) && std::isnan(y[i])) gap_index = i;
    }
    indices.insert({min_index, max_index, gap_index, end - 1});
  }
  return indices;
}

std::string FormatSeriesJson(const Series& series, bool log_x) {
  constexpr std::array kStyleNames{"line", "steps", "target", "limit", "points"};
  const std::set<size_t> indices = SelectPointIndices(series, log_x);
  const auto format_selected = [&](const std::vector<double>& values) {
    std::vector<double> selected;
    for (const size_t i : indices) {
      if (i < values.size()) selected.push_back(values[i]);
    }
    return text::FormatJsonNumbers(selected);
  };
  return fmt::format(
      R"({{"name":{},"look":"{}","x":{},"y":{},"low":{},"high":{}}})",
      text::FormatJsonString(series.name), kStyleNames.at(std::to_underlying(series.style)),
      series.x.empty() ? fmt::format("[{}]", fmt::join(indices, ",")) : format_selected(series.x),
      format_selected(series.y), format_selected(series.band_lower),
      format_selected(series.band_upper));
}

std::string RenderChart(const Chart& chart) {
  const auto series = chart.series | std::views::transform([&](const Series& item) {
                        return FormatSeriesJson(item, chart.log_x);
                      }) |
                      std::ranges::to<std::vector>();
  const std::string json =
      fmt::format(R"({{"title":{},"x_label":{},"log_x":{},"log_y":{},"series":[{}]}})",
                  text::FormatJsonString(chart.title), text::FormatJsonString(chart.x_label),
                  chart.log_x, chart.log_y, fmt::join(series, ","));
  return fmt::format("<figure data-chart=\"{}\"></figure>\n", EscapeHtml(json));
}

// The first column holds labels, and the others numbers.
std::string RenderTable(const std::vector<std::vector<std::string>>& rows) {
  if (rows.empty()) return "";
  std::string html = "<div class=\"card\"><table>\n";
  for (size_t row = 0; row < rows.size(); ++row) {
    html += "<tr>";
    for (size_t column = 0; column < rows[row].size(); ++column) {
      html += fmt::format("<{0}{1}>{2}</{0}>", row == 0 ? "th" : "td",
                          column == 0 ? "" : " class=\"number\"", EscapeHtml(rows[row][column]));
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string RenderElement(std::string_view tag, const std::string& text) {
  return text.empty() ? "" : fmt::format("<{0}>{1}</{0}>\n", tag, EscapeHtml(text));
}

}  // namespace

std::string RenderHtml(const Report& report) {
  std::string body = RenderElement("h1", report.title) + RenderElement("p", report.text);
  for (const Section& section : report.sections) {
    body += RenderElement("h2", section.title) + RenderElement("p", section.text) +
            RenderTable(section.table);
    body += "<div class=\"plots\">\n";
    for (const Chart& chart : section.charts) body += RenderChart(chart);
    body += "</div>\n";
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
{}<style>{}</style>
<main class="report">
{}</main>
<script>{}</script>
</html>
)",
                     RenderElement("title", report.title), assets::kChartStyle, body,
                     assets::kChartScript);
}

}  // namespace fpd::report
