#include "server/control/math/kd_tree.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <nanoflann.hpp>
#include <numeric>
#include <queue>
#include <utility>

namespace fpd::control {
namespace {

constexpr size_t kMaxLeafSize = 20;
constexpr float kMinBisectedWidth = 1e-3F;

// Implements nanoflann's result set concept, which fixes the names of the member functions.
class BudgetedResultSet {
 public:
  BudgetedResultSet(NeighborSet& nearest, const IndexList& ids, uint32_t id_offset)
      : nearest_(nearest),
        ids_(ids),
        id_offset_(id_offset),
        remaining_visits_(256 + 32 * nearest.max_count) {}

  bool full() const { return nearest_.neighbors.size() == nearest_.max_count; }

  // nanoflann calls this once per node, and prunes whatever is farther than the result.
  float worstDist() {
    if (!full()) return std::numeric_limits<float>::max();
    return --remaining_visits_ > 0 ? nearest_.neighbors.back().squared_distance : -1;
  }

  bool addPoint(float squared_distance, uint32_t row) {
    std::vector<Neighbor>& neighbors = nearest_.neighbors;
    if (!full()) {
      neighbors.emplace_back();
    } else if (squared_distance >= neighbors.back().squared_distance) {
      return true;
    }
    size_t rank = neighbors.size() - 1;
    for (; rank > 0 && neighbors[rank - 1].squared_distance > squared_distance; --rank) {
      neighbors[rank] = neighbors[rank - 1];
    }
    neighbors[rank] = {squared_distance, id_offset_ + ids_[row]};
    return true;
  }

 private:
  NeighborSet& nearest_;
  const IndexList& ids_;
  uint32_t id_offset_;
  int64_t remaining_visits_;
};

// A range of row indices, and the widest axis of the bounding box of those rows.
struct PartitionCell {
  float width = 0;
  Index axis = 0;
  float midpoint = 0;
  IndexList::iterator begin;
  IndexList::iterator end;

  bool operator<(const PartitionCell& other) const { return width < other.width; }
};

PartitionCell CreateCell(const PointMatrix& points, IndexList::iterator begin,
                         IndexList::iterator end) {
  PartitionCell cell{.begin = begin, .end = end};
  for (Index axis = 0; axis < points.cols(); ++axis) {
    float min = points(*begin, axis);
    float max = min;
    for (auto row = begin; row != end; ++row) {
      min = std::min(min, points(*row, axis));
      max = std::max(max, points(*row, axis));
    }
    // Widths within 0.1% are a tie, so that round-off does not select the axis.
    if (max - min > 1.001F * cell.width) cell = {max - min, axis, (min + max) / 2, begin, end};
  }
  return cell;
}

}  // namespace

IndexList CreateIndexRange(Index count) {
  IndexList indices(count);
  std::ranges::iota(indices, 0);
  return indices;
}

struct KdTree::Impl {
  // Implements nanoflann's dataset adaptor concept.
  struct Dataset {
    PointMatrix points;

    size_t kdtree_get_point_count() const { return points.rows(); }
    float kdtree_get_pt(Index row, Index coordinate) const { return points(row, coordinate); }
    template <typename Box>
    bool kdtree_get_bbox(Box& /*box*/) const {
      return false;
    }
  };

  // The squared Euclidean distance dominates the time of a search, and nanoflann's is scalar code.
  struct VectorizedMetric : nanoflann::L2_Simple_Adaptor<float, Dataset> {
    using L2_Simple_Adaptor::L2_Simple_Adaptor;

    float evalMetric(const float* query, uint32_t row, size_t size) const {
      using Packet = Eigen::Array4f;
      const float* point = data_source.points.data() + row * size;
      Packet squares = Packet::Zero();
      size_t j = 0;
      for (; j + 4 <= size; j += 4) {
        squares += (Packet::Map(query + j) - Packet::Map(point + j)).square();
      }
      float sum = squares.sum();
      for (; j < size; ++j) sum += (query[j] - point[j]) * (query[j] - point[j]);
      return sum;
    }
  };

  explicit Impl(PointMatrix points)
      : dataset{std::move(points)}, index(dataset.points.cols(), dataset, {kMaxLeafSize}) {}

  Dataset dataset;
  nanoflann::KDTreeSingleIndexAdaptor<VectorizedMetric, Dataset> index;
  IndexList ids;  // One per row of the dataset.
};

KdTree::KdTree(PointMatrix points, const IndexList& ids)
    : impl_(std::make_unique<Impl>(std::move(points))) {
  // Storing the points in leaf order avoids most of the cache misses of a search.
  IndexList& leaf_order = impl_->index.vAcc;
  impl_->dataset.points = PointMatrix(impl_->dataset.points(leaf_order, Eigen::all));
  impl_->ids.reserve(leaf_order.size());
  for (const uint32_t row : leaf_order) impl_->ids.push_back(ids[row]);
  std::ranges::iota(leaf_order, 0);
}

KdTree::KdTree(KdTree&&) noexcept = default;
KdTree& KdTree::operator=(KdTree&&) noexcept = default;
KdTree::~KdTree() = default;

void KdTree::MergeNeighbors(const float* query, NeighborSet& nearest, uint32_t id_offset) const {
  BudgetedResultSet result_set(nearest, impl_->ids, id_offset);
  impl_->index.findNeighbors(result_set, query, {});
}

void ComputeInterpolationWeights(const NeighborSet& nearest, Vector& weights) {
  weights.resize(std::max<Index>(1, std::ssize(nearest.neighbors) - 1));
  const double squared_radius = nearest.neighbors.back().squared_distance + 1e-30;
  for (Index k = 0; k < weights.size(); ++k) {
    const double ratio = nearest.neighbors[k].squared_distance / squared_radius;
    weights[k] = (1.001 - ratio) / (ratio + 0.1);
  }
  weights /= weights.sum();
}

std::vector<IndexList> PartitionPoints(const PointMatrix& points, size_t max_cell_count) {
  IndexList rows = CreateIndexRange(points.rows());
  std::priority_queue<PartitionCell> queue;
  if (!rows.empty()) queue.push(CreateCell(points, rows.begin(), rows.end()));
  while (!queue.empty() && queue.size() < max_cell_count && queue.top().width > kMinBisectedWidth) {
    const PartitionCell cell = queue.top();
    const auto split = std::partition(
        cell.begin, cell.end, [&](uint32_t row) { return points(row, cell.axis) < cell.midpoint; });
    if (split == cell.begin || split == cell.end) break;
    queue.pop();
    queue.push(CreateCell(points, cell.begin, split));
    queue.push(CreateCell(points, split, cell.end));
  }
  std::vector<IndexList> cells;
  for (; !queue.empty(); queue.pop()) cells.emplace_back(queue.top().begin, queue.top().end);
  return cells;
}

IndexList SelectCellRepresentatives(const PointMatrix& points, size_t max_cell_count) {
  IndexList representatives;
  for (const IndexList& cell : PartitionPoints(points, max_cell_count)) {
    const PointMatrix members = points(cell, Eigen::all);
    // The bias toward the first member breaks the tie in a cell of two points, instead of
    // round-off.
    const Eigen::RowVectorXf centroid = 0.99F * members.colwise().mean() + 0.01F * members.row(0);
    Index nearest = 0;
    (members.rowwise() - centroid).rowwise().squaredNorm().minCoeff(&nearest);
    representatives.push_back(cell[nearest]);
  }
  std::ranges::sort(representatives);
  return representatives;
}

}  // namespace fpd::control
