#include "client/simulation/trajectory_import.h"

#include <cstdint>

#include "proto/support/status.h"

namespace fpd::simulation {

absl::StatusOr<v1::ImportResponse> ImportTrajectory(const Client& client,
                                                    const std::string& environment,
                                                    const std::string& name, const Plant& plant,
                                                    const Trajectory& trajectory) {
  constexpr std::int64_t kMaxValuesPerMessage = 1 << 17;
  const std::int64_t state_count = std::ssize(trajectory.measurements) / trajectory.step_count();
  const std::int64_t action_count = plant.action_count();
  v1::ImportResponse response;
  const auto context = client.CreateContext(environment);
  const auto stream =
      client.CreateStub<v1::HistoryService::Stub>().Import(context.get(), &response);
  v1::ImportRequest request;
  request.set_environment(environment);
  request.set_name(name);
  for (std::int64_t row = 0; row < trajectory.step_count(); ++row) {
    v1::Rows& rows = *request.mutable_rows();
    const double* measurements = &trajectory.measurements[row * state_count];
    const double* action = &trajectory.actions[row * action_count];
    rows.mutable_states()->Add(measurements, measurements + state_count);
    rows.mutable_disturbances()->Add(plant.disturbances.begin(), plant.disturbances.end());
    rows.mutable_actions()->Add(action, action + action_count);
    rows.add_episodes(trajectory.episode_indices[row]);
    request.set_last(row + 1 == trajectory.step_count());
    const int value_count = rows.states_size() + rows.disturbances_size() + rows.actions_size();
    if (!request.last() && value_count < kMaxValuesPerMessage) continue;
    if (!stream->Write(request)) break;
    request.Clear();
  }
  stream->WritesDone();
  FPD_RETURN_IF_ERROR(client.ConvertStatus(stream->Finish()));
  return response;
}

}  // namespace fpd::simulation
