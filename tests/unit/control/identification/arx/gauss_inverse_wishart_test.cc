#include "server/control/identification/arx/gauss_inverse_wishart.h"

#include <gtest/gtest.h>

#include "server/control/math/dense.h"
#include "server/control/math/linear_algebra.h"
#include "server/control/model/arx_model.h"
#include "tests/support/control/adaptive_fixture.h"

namespace fpd::control::adaptive_fixture {
namespace {

TEST(GaussInverseWishartStatistics, BatchAndRecursiveUpdatesMatchLeastSquares) {
  LinearPlant plant = CreateKarnyPlant();
  const SampleSeries series(plant.signals(), {plant.SimulateEpisode(300, 1)});
  const Index p = CountRegressors(series.signals(), 2);
  GaussInverseWishartStatistics recursive(p, 3);
  Matrix rows(299, p + 3);
  Vector row;
  for (Index t = 2; t < series.size(); ++t) {
    series.GetRegressionRow(t, 2, row);
    rows.row(t - 2) = row;
    recursive.AddRow(row);
  }
  const GaussInverseWishartStatistics batch(series, 2);
  const Matrix expected = SolveLeastSquares(rows.leftCols(p), rows.rightCols(3));
  EXPECT_LT((recursive.ComputeCoefficients() - expected).norm(), 1e-9);
  EXPECT_LT((batch.ComputeCoefficients() - expected).norm(), 1e-9);
  const Matrix expected_nested = SolveLeastSquares(rows.leftCols(5), rows.rightCols(3));
  EXPECT_LT((recursive.ComputeCoefficients(5) - expected_nested).norm(), 1e-9);
}

TEST(GaussInverseWishartStatistics, StaysFiniteWithManyLagsOfConstantActions) {
  const SignalDimensions signals{2, 2, 0};
  for (Index step_count = 18; step_count < 60; ++step_count) {
    const Index sample_count = step_count + 1;
    const Episode episode{
        .outputs = NormalGenerator(1).SampleVector(2 * sample_count).reshaped(sample_count, 2),
        .disturbances = RowMatrix(sample_count, 0),
        .actions = Eigen::RowVector2d(10, 20).replicate(step_count, 1)};
    const GaussInverseWishartStatistics statistics(SampleSeries(signals, {episode}), 16);
    EXPECT_TRUE(statistics.factor().allFinite()) << step_count;
  }
}

TEST(GaussInverseWishartStatistics, DirectionalForgettingInflatesOneDirectionAndKeepsTheMean) {
  LinearPlant plant = CreateKarnyPlant();
  const SampleSeries series(plant.signals(), {plant.SimulateEpisode(100, 1)});
  GaussInverseWishartStatistics statistics(series, 1);
  const ArxEstimate before = statistics.ComputeEstimate();
  Vector row;
  series.GetRegressionRow(7, 1, row);
  const Vector regressors = row.head(5);
  statistics.ComputeInnovation(row);
  statistics.ApplyDirectionalForgetting(row.head(5), 0.25);
  const ArxEstimate after = statistics.ComputeEstimate();

  const auto compute_covariance = [](const ArxEstimate& estimate) {
    return Multiply(estimate.covariance_factor, estimate.covariance_factor.transpose());
  };
  const Matrix covariance = compute_covariance(before);
  const Matrix direction = Multiply(covariance, regressors);
  const Matrix expected = covariance + 3 * Multiply(direction, direction.transpose()) /
                                           regressors.dot(direction.col(0));
  EXPECT_LT((after.coefficients - before.coefficients).norm(), 1e-12);
  EXPECT_LT((compute_covariance(after) - expected).norm(), 1e-12);
}

}  // namespace
}  // namespace fpd::control::adaptive_fixture
