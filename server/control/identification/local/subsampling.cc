#include "server/control/identification/local/subsampling.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "server/control/math/standardizer.h"

namespace fpd::control {
namespace {

constexpr size_t kMaxCellCount = 2048;
// A cell's capacity is the largest power of two within these bounds that keeps the total number of
// transitions within kTargetTransitionCount.
constexpr size_t kMinCellCapacity = 8;
constexpr size_t kMaxCellCapacity = 64;
constexpr double kTargetTransitionCount = 16384;

size_t SelectCellCapacity(const std::vector<IndexList>& cells) {
  Vector counts(cells.size());
  std::ranges::transform(cells, counts.begin(), &IndexList::size);
  size_t capacity = kMaxCellCapacity;
  while (capacity > kMinCellCapacity &&
         counts.cwiseMin(static_cast<double>(capacity)).sum() > kTargetTransitionCount) {
    capacity /= 2;
  }
  return capacity;
}

}  // namespace

IndexList SubsampleByCell(const PointMatrix& points, size_t max_count) {
  IndexList rows;
  for (const IndexList& cell : PartitionPoints(points, max_count)) {
    rows.push_back(std::ranges::max(cell));
  }
  std::ranges::sort(rows);
  return rows;
}

IndexList EqualizeDensity(const TransitionTable& transitions, const StateLayout& layout) {
  const RowMatrix& stages = transitions.stages;
  // The scale is based on the range, which unlike the variance is independent of the density.
  const Vector range = stages.colwise().maxCoeff() - stages.colwise().minCoeff();
  Standardizer standardizer = Standardizer::FitMoments(stages);
  standardizer.inverse_scale =
      (range.array() > 1e-150).select(4 / range.array(), standardizer.inverse_scale);
  const PointMatrix points = standardizer.StandardizeRows(stages);
  std::vector<IndexList> cells =
      PartitionPoints(points.leftCols(layout.augmented_state_size()),
                      std::min<size_t>(kMaxCellCount, 1 + transitions.size() / 4));

  const size_t capacity = SelectCellCapacity(cells);
  IndexList rows;
  for (IndexList& cell : cells) {
    std::ranges::sort(cell);
    const IndexList members = cell.size() > capacity
                                  ? SubsampleByCell(points(cell, Eigen::all), capacity)
                                  : CreateIndexRange(std::ssize(cell));
    for (const uint32_t member : members) rows.push_back(cell[member]);
  }
  std::ranges::sort(rows);
  return rows;
}

}  // namespace fpd::control
