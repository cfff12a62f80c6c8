#include "server/control/math/quantile.h"

#include <gtest/gtest.h>

#include <vector>

namespace fpd::control {
namespace {

TEST(ComputeQuantile, ReturnsTheLowerOrderStatistic) {
  std::vector<double> values = {40, 10, 30, 20};
  EXPECT_EQ(ComputeQuantile(values, 0), 10);
  EXPECT_EQ(ComputeQuantile(values, 0.5), 20);
  EXPECT_EQ(ComputeQuantile(values, 0.99), 30);
  EXPECT_EQ(ComputeQuantile(values, 1), 40);
}

TEST(ComputeQuantile, DoesNotReorderAnEigenVector) {
  Vector values{{-3, 1, -2}};
  EXPECT_EQ(ComputeQuantile(values, 0.5), -2);
  EXPECT_EQ(ComputeQuantile(values.cwiseAbs(), 0.5), 2);
  EXPECT_EQ(values, (Vector{{-3, 1, -2}}));
}

}  // namespace
}  // namespace fpd::control
