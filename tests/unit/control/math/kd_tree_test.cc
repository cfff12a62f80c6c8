#include "server/control/math/kd_tree.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "tests/support/control/matrix_helpers.h"

namespace fpd::control {
namespace {

TEST(KdTreeTest, MatchesBruteForceSearch) {
  constexpr size_t kNeighborCount = 10;
  const PointMatrix points = NormalGenerator()(3000, 3).cast<float>();
  const KdTree tree(points);
  NeighborSet nearest{.max_count = kNeighborCount};
  for (Index row = 0; row < 10; ++row) {
    const Eigen::RowVector3f query = 1.1F * points.row(row);
    std::vector<std::pair<float, uint32_t>> expected;
    expected.reserve(points.rows());
    for (Index i = 0; i < points.rows(); ++i) {
      expected.emplace_back((points.row(i) - query).norm(), i);
    }
    std::ranges::partial_sort(expected, expected.begin() + kNeighborCount);
    tree.FindNeighbors(query.data(), nearest);
    ASSERT_EQ(nearest.neighbors.size(), kNeighborCount);
    for (size_t k = 0; k < kNeighborCount; ++k) {
      EXPECT_EQ(nearest.neighbors[k].id, expected[k].second);
    }
  }
}

}  // namespace
}  // namespace fpd::control
