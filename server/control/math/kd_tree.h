// Nearest-neighbor search, interpolation and space partitioning on standardized points.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "server/control/math/standardizer.h"
#include "server/control/math/types.h"

namespace fpd::control {

using IndexList = std::vector<uint32_t>;

// Returns 0, 1, ..., count - 1.
IndexList CreateIndexRange(Index count);

struct Neighbor {
  float squared_distance = 0;
  uint32_t id = 0;
};

// The result of a k-nearest-neighbor search. Reusing one avoids allocation.
struct NeighborSet {
  size_t max_count = 1;             // k.
  std::vector<Neighbor> neighbors;  // By increasing distance.
};

// A k-d tree. A search is exact unless it exceeds a budget of node visits, linear in k, which
// happens only in many dimensions; it then returns the nearest points that it has visited.
class KdTree {
 public:
  // Searches report row i of `points` as ids[i], or as i if there are no `ids`.
  KdTree(PointMatrix points, const IndexList& ids);
  explicit KdTree(const PointMatrix& points) : KdTree(points, CreateIndexRange(points.rows())) {}
  KdTree(KdTree&&) noexcept;
  KdTree& operator=(KdTree&&) noexcept;
  ~KdTree();

  // Overwrites nearest.neighbors.
  void FindNeighbors(const float* query, NeighborSet& nearest) const {
    nearest.neighbors.clear();
    MergeNeighbors(query, nearest, 0);
  }

  // Merges this tree's points into `nearest`, with `id_offset` added to their ids.
  void MergeNeighbors(const float* query, NeighborSet& nearest, uint32_t id_offset) const;

 private:
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

// Computes inverse-distance weights (modified Shepard interpolation) for all neighbors but the
// farthest, whose distance is the radius of support; a single neighbor gets weight 1. The weights
// sum to 1, and nearly vanish at the radius, so that they vary continuously with the query.
void ComputeInterpolationWeights(const NeighborSet& nearest, Vector& weights);

// Partitions the rows of `points` into at most `max_cell_count` cells of similar width, regardless
// of density, by repeatedly bisecting the widest cell.
std::vector<IndexList> PartitionPoints(const PointMatrix& points, size_t max_cell_count);

// Returns the row nearest to the centroid of each cell of that partition, in ascending order.
IndexList SelectCellRepresentatives(const PointMatrix& points, size_t max_cell_count);

}  // namespace fpd::control
