// A self-contained HTML page of tables and charts, for `fpd simulate --report` and the demo. It
// uses the dashboard's chart code. All text is HTML-escaped.
#pragma once

#include <string>
#include <vector>

namespace fpd::report {

enum class SeriesStyle {
  kLine,
  kSteps,   // Zero-order hold, as for an action.
  kTarget,  // Dashed: a setpoint, or a published figure.
  kLimit,   // Dotted and red. Two points define a horizontal line.
  kPoints,
};

struct Series {
  std::string name;
  std::vector<double> y;  // NaN leaves a gap. A long series is downsampled, keeping its extremes.
  std::vector<double> x;  // Empty means 0, 1, 2 and so on.
  SeriesStyle style = SeriesStyle::kLine;
  // A shaded band, such as a standard deviation or quartiles. Both are empty, or as long as `y`.
  std::vector<double> band_lower;
  std::vector<double> band_upper;
};

struct Chart {
  std::string title;
  std::vector<Series> series;
  std::string x_label = "step";
  bool log_x = false;
  bool log_y = false;
};

// The members are rendered in this order; any may be empty.
struct Section {
  std::string title;
  std::string text;
  std::vector<std::vector<std::string>> table;  // The first row is the header.
  std::vector<Chart> charts;
};

struct Report {
  std::string title;
  std::string text;
  std::vector<Section> sections;
};

std::string RenderHtml(const Report& report);

}  // namespace fpd::report
