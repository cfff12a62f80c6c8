#include "server/control/identification/local/local_model_placement.h"

#include <algorithm>
#include <cstddef>
#include <random>
#include <set>
#include <vector>

#include "server/control/math/kd_tree.h"
#include "server/control/math/quantile.h"
#include "server/control/math/standardizer.h"

namespace fpd::control {
namespace {

constexpr size_t kMaxCenterCount = 4096;
constexpr size_t kMaxGapCenterCount = 1024;
constexpr size_t kMaxSupportPointCount = 4096;
constexpr size_t kMaxDiscreteLevelCount = 5;
constexpr Index kMaxSpacingSampleCount = 400;

// Returns the median of the squared distance from a point to its nearest other point.
double EstimateSquaredSpacing(const PointMatrix& points, const KdTree& tree) {
  NeighborSet nearest{.max_count = 2};
  Vector squared_distances(std::min(points.rows(), kMaxSpacingSampleCount));
  for (Index i = 0; i < squared_distances.size(); ++i) {
    tree.FindNeighbors(&points(i * points.rows() / squared_distances.size(), 0), nearest);
    squared_distances[i] = nearest.neighbors.back().squared_distance;
  }
  return ComputeQuantile(squared_distances, 0.5);
}

// Returns convex combinations of pairs of `centers` that are far from every center. If the global
// model needs no correction, it is more accurate in such a gap than the surrounding local models.
RowMatrix SelectGapCenters(const RowMatrix& centers, const Standardizer& metric) {
  const PointMatrix points = metric.StandardizeRows(centers);
  const KdTree tree(points);
  const double min_squared_distance = 2 * EstimateSquaredSpacing(points, tree);

  RowMatrix candidates(4 * kMaxGapCenterCount, centers.cols());
  Point query(centers.cols());
  NeighborSet nearest{.max_count = 2};
  Index accepted_count = 0;
  // The default seed makes the network a deterministic function of the history.
  std::minstd_rand generator;  // NOLINT(bugprone-random-generator-seed)
  for (Index attempt = 0; attempt < candidates.rows(); ++attempt) {
    const double fraction = static_cast<double>(generator() % 1000) / 1000;
    candidates.row(accepted_count) = fraction * centers.row(generator() % centers.rows());
    candidates.row(accepted_count) += (1 - fraction) * centers.row(generator() % centers.rows());
    metric.StandardizePoint(&candidates(accepted_count, 0), query.data());
    tree.FindNeighbors(query.data(), nearest);
    if (nearest.neighbors.front().squared_distance > min_squared_distance) ++accepted_count;
  }
  const PointMatrix accepted = metric.StandardizeRows(candidates.topRows(accepted_count));
  return candidates(SelectCellRepresentatives(accepted, kMaxGapCenterCount), Eigen::all);
}

RowMatrix SelectSupportPoints(const TransitionTable& transitions, const Standardizer& standardizer,
                              Index augmented_state_size) {
  const PointMatrix points = standardizer.SelectLeadingCoordinates(augmented_state_size)
                                 .StandardizeRows(transitions.stages);
  return transitions.stages(SelectCellRepresentatives(points, kMaxSupportPointCount),
                            Eigen::seqN(0, augmented_state_size));
}

// Returns the sorted values of a discrete action, such as a switch; empty for a continuous one.
std::vector<double> FindDiscreteLevels(const TransitionTable& transitions, Index column) {
  std::set<double> levels;
  for (const double value : transitions.stages.col(column)) {
    levels.insert(value);
    if (levels.size() > kMaxDiscreteLevelCount) return {};
  }
  return {levels.begin(), levels.end()};
}

// All neighbors of a center may have the same level of a discrete action, which leaves the
// correction's derivative by that action undetermined. Replaces it with the finite difference of
// the corrections at the adjacent levels.
void DifferentiateDiscreteActions(const TransitionTable& transitions,
                                  const ModelCandidate& candidate, const IndexList& center_rows,
                                  LocalResidualRegression& local_regression,
                                  LocalModelNetwork::Parameters& network) {
  const RowMatrix& centers = network.region.sample_stages;
  const Index stage_size = network.layout.stage_size();
  Vector increment;
  RowMatrix jacobian;
  for (Index column = network.layout.GetActionIndex(0); column < stage_size; ++column) {
    const std::vector<double> levels = FindDiscreteLevels(transitions, column);
    for (Index i = 0; i < std::ssize(center_rows) && levels.size() > 1; ++i) {
      const auto level = std::ranges::find(levels, centers(i, column));
      const double lower = level == levels.begin() ? *level : level[-1];
      const double upper = level + 1 == levels.end() ? *level : level[1];
      const auto compute_correction = [&](double action) {
        return local_regression.ComputeShiftedCorrection(*candidate.global_model, center_rows[i],
                                                         column, action - *level,
                                                         candidate.neighbor_count);
      };
      candidate.global_model->EvaluatePolynomial(&centers(i, 0), increment, jacobian);
      RowMatrix::Map(&network.jacobians(i, 0), increment.size(), stage_size).col(column) =
          jacobian.col(column) +
          (compute_correction(upper) - compute_correction(lower)) / (upper - lower);
    }
  }
}

}  // namespace

void PlaceLocalModels(const TransitionTable& transitions, const ModelCandidate& candidate,
                      LocalResidualRegression& local_regression,
                      LocalModelNetwork::Parameters& network) {
  OperatingRegion& region = network.region;
  RowMatrix& centers = region.sample_stages;
  const bool has_corrections = candidate.neighbor_count > 0;
  network.is_linear = candidate.global_model->degree() == 1 && !has_corrections;
  IndexList center_rows;
  if (network.is_linear) {
    centers = region.standardizer.center.transpose();
  } else {
    center_rows = SelectCellRepresentatives(network.metric.StandardizeRows(transitions.stages),
                                            kMaxCenterCount);
    centers = transitions.stages(center_rows, Eigen::all);
    if (!has_corrections) {
      const RowMatrix gap_centers = SelectGapCenters(centers, network.metric);
      centers.conservativeResize(centers.rows() + gap_centers.rows(), Eigen::NoChange);
      centers.bottomRows(gap_centers.rows()) = gap_centers;
    }
    region.support_points = SelectSupportPoints(transitions, region.standardizer,
                                                network.layout.augmented_state_size());
  }

  const Index output_count = network.layout.signals.output_count;
  region.sample_increments.resize(centers.rows(), output_count);
  network.jacobians.resize(centers.rows(), output_count * centers.cols());
  Vector increment;
  RowMatrix jacobian;
  for (Index i = 0; i < centers.rows(); ++i) {
    candidate.global_model->EvaluatePolynomial(&centers(i, 0), increment, jacobian);
    if (has_corrections) {
      const LocalCorrection& correction = local_regression.FitCorrection(
          *candidate.global_model, center_rows[i], candidate.neighbor_count,
          LocalResidualRegression::SampleSelection::kAll);
      increment += correction.value;
      jacobian += correction.jacobian;
    }
    region.sample_increments.row(i) = increment;
    network.jacobians.row(i) = Vector::Map(jacobian.data(), jacobian.size());
  }
  if (has_corrections) {
    DifferentiateDiscreteActions(transitions, candidate, center_rows, local_regression, network);
  }
}

}  // namespace fpd::control
