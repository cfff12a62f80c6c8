#include "server/control/planning/nonlinear/expanded_state_set.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "server/control/math/kd_tree.h"
#include "server/control/math/quantile.h"

namespace fpd::control {
namespace {

constexpr Index kMaxAddedPointCount = 2048;
constexpr int kMaxCoarseningCount = 3;
constexpr int kMaxStepsPerEdge = 12;
// These two are in standard deviations.
constexpr double kMaxDistanceToData = 1;
constexpr double kMinGridSpacing = 0.1;

// Returns the spacing of `points` where they are sparse, from every eighth point.
double EstimateSparseSpacing(const PointMatrix& points, const KdTree& tree) {
  NeighborSet nearest{.max_count = 4};
  std::vector<double> distances;
  for (Index i = 0; i < points.rows(); i += 8) {
    tree.FindNeighbors(&points(i, 0), nearest);
    distances.push_back(std::sqrt(nearest.neighbors.back().squared_distance));
  }
  return ComputeQuantile(distances, 0.9);
}

// Adds at most one point per cube of side `spacing`.
ExpandedStateSet SearchReachableStates(const Dynamics& dynamics, const OperatingRegion& region,
                                       const RowMatrix& actions, const KdTree& support_tree,
                                       double spacing) {
  const StateLayout& layout = dynamics.GetStateLayout();
  const Index size = layout.augmented_state_size();
  const double sqrt_size = std::sqrt(size);  // Converts a root mean square to a Euclidean distance.
  const Standardizer standardizer = region.standardizer.SelectLeadingCoordinates(size);
  Index count = region.support_points.rows();
  ExpandedStateSet set{region.support_points, Vector::Zero(count + kMaxAddedPointCount)};
  set.points.conservativeResize(count + kMaxAddedPointCount, Eigen::NoChange);
  std::set<std::vector<int>> occupied_cells;
  std::vector<int> cell(size);
  const auto workspace = dynamics.CreateWorkspace();
  Vector stage(layout.stage_size());
  Vector next_state(layout.state_size());
  Point point(size);
  NeighborSet nearest;
  for (Index source = 0; source < count; ++source) {
    for (Index i = 0; i < actions.rows() && count < set.points.rows(); ++i) {
      stage << set.points.row(source).transpose(), actions.row(i).transpose();
      for (int step = 0; step < kMaxStepsPerEdge; ++step) {
        dynamics.PredictState(stage, *workspace, next_state);
        stage.head(next_state.size()) = next_state;
        const double travel = region.ComputeDistance(stage.data(), &set.points(source, 0), size);
        if (sqrt_size * travel > spacing) break;
      }
      standardizer.StandardizePoint(stage.data(), point.data());
      support_tree.FindNeighbors(point.data(), nearest);
      const double distance = std::sqrt(nearest.neighbors.front().squared_distance);
      if (distance < spacing || distance > sqrt_size * kMaxDistanceToData) continue;
      for (Index j = 0; j < size; ++j) cell[j] = static_cast<int>(std::floor(point[j] / spacing));
      if (!occupied_cells.insert(cell).second) continue;
      set.points.row(count) = stage.head(size);
      set.distance_to_data[count++] = distance / sqrt_size;
    }
  }
  set.points.conservativeResize(count, Eigen::NoChange);
  set.distance_to_data.conservativeResize(count);
  return set;
}

}  // namespace

// The grid is coarsened until the search ends within kMaxAddedPointCount.
ExpandedStateSet ExpandStateSet(const Dynamics& dynamics, const OperatingRegion& region,
                                const RowMatrix& actions) {
  const PointMatrix points =
      region.standardizer.SelectLeadingCoordinates(region.support_points.cols())
          .StandardizeRows(region.support_points);
  const KdTree tree(points);
  const RowMatrix extreme_actions =
      actions.cols() == 1 ? actions({Index{0}, actions.rows() - 1}, Eigen::all) : actions;
  double spacing = std::max(EstimateSparseSpacing(points, tree), kMinGridSpacing);
  ExpandedStateSet set = SearchReachableStates(dynamics, region, extreme_actions, tree, spacing);
  for (int i = 0;
       i < kMaxCoarseningCount && set.points.rows() == points.rows() + kMaxAddedPointCount; ++i) {
    spacing *= 1.5;
    set = SearchReachableStates(dynamics, region, extreme_actions, tree, spacing);
  }
  return set;
}

}  // namespace fpd::control
