#include "server/control/planning/nonlinear/action_value_table.h"

namespace fpd::control {

const double* ActionValueTable::FindGreedyAction(const double* stage, Workspace& workspace) const {
  constexpr size_t kInterpolatedPointCount = 6;
  auto& [query, nearest, weights, interpolated] = workspace;
  query.resize(standardizer.center.size());
  standardizer.StandardizePoint(stage, query.data());
  nearest.max_count = kInterpolatedPointCount + 1;
  grid.FindNeighbors(query.data(), nearest);
  ComputeInterpolationWeights(nearest, weights);
  interpolated.setZero(advantages.cols());
  for (Index k = 0; k < weights.size(); ++k) {
    interpolated += static_cast<float>(weights[k]) * advantages.row(nearest.neighbors[k].id);
  }
  const Index regulator_index = actions.rows();
  Index best = 0;
  const float minimum = interpolated.minCoeff(&best);
  return interpolated[regulator_index] <= minimum || best == regulator_index ? nullptr
                                                                             : &actions(best, 0);
}

}  // namespace fpd::control
