#include "server/control/model/state_layout.h"

namespace fpd::control {

std::vector<Index> StateLayout::GetShiftSources() const {
  std::vector<Index> sources;
  sources.reserve(state_size() - plant_state_size());
  const auto append_range = [&](Index first, Index count) {
    for (Index i = 0; i < count; ++i) sources.push_back(first + i);
  };
  for (int lag = 0; lag + 1 < output_lag_count; ++lag) {
    append_range(GetOutputIndex(lag), signals.output_count);
  }
  for (int lag = 0; lag < action_lag_count; ++lag) {
    append_range(GetActionIndex(lag), signals.action_count);
  }
  for (int lag = 0; lag < disturbance_lag_count; ++lag) {
    append_range(GetDisturbanceIndex(lag), signals.disturbance_count);
  }
  return sources;
}

}  // namespace fpd::control
