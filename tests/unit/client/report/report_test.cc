#include "client/report/report.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace fpd::report {
namespace {

using testing::HasSubstr;
using testing::Not;

// Returns the page without its style sheet and scripts, which are long.
std::string RenderBody(const Report& report) {
  const std::string html = RenderHtml(report);
  const size_t begin = html.find("<main");
  return html.substr(begin, html.find("</main>") - begin);
}

TEST(Report, EscapesMarkup) {
  const std::string markup = "\"><img src=x>&amp;";
  const Chart chart{.title = markup, .series = {{.name = markup, .y = {1}}}, .x_label = markup};
  const Report report{markup, markup, {{markup, markup, {{markup}, {markup}}, {chart}}}};
  EXPECT_EQ(RenderHtml(report).find("<img"), std::string::npos);
  EXPECT_THAT(RenderBody(report), HasSubstr("<h1>&quot;&gt;&lt;img src=x&gt;&amp;amp;</h1>"));
}

TEST(Report, DownsamplingKeepsExtremesAndGaps) {
  Series series{.y = std::vector<double>(1'000'000, 1)};
  series.y[123'456] = 7777;
  series.y[123'457] = -8888;
  const auto render_body = [&] {
    return RenderBody({.sections = {{.charts = {{.series = {series}}}}}});
  };
  EXPECT_THAT(render_body(), Not(HasSubstr("null")));
  series.y[500'100] = NAN;
  const std::string html = render_body();
  EXPECT_LT(html.size(), 50'000);
  EXPECT_THAT(html, HasSubstr(",123456,123457,"));
  EXPECT_THAT(html, HasSubstr(",7777,-8888,"));
  EXPECT_THAT(html, HasSubstr(",null,"));
}

}  // namespace
}  // namespace fpd::report
