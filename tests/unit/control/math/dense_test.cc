#include "server/control/math/dense.h"

#include <gtest/gtest.h>

#include "tests/support/control/matrix_helpers.h"

namespace fpd::control {
namespace {

TEST(Dense, AddProductMatchesEigenForEveryTileShape) {
  NormalGenerator noise;
  for (Index rows = 0; rows <= 57; ++rows) {
    const Matrix A = noise(rows + 2, 1 + rows % 7);
    const Matrix B = noise(A.cols(), 1 + rows % 10);
    Matrix C = noise(rows + 2, B.cols());
    Matrix expected = C;
    expected.middleRows(1, rows) -= 2 * A.topRows(rows).lazyProduct(B);
    AddProduct(C.middleRows(1, rows), A.topRows(rows), B, -2);
    EXPECT_TRUE(IsNear(C, expected, 1e-14)) << rows;
  }
}

}  // namespace
}  // namespace fpd::control
