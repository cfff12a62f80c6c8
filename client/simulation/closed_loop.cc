#include "client/simulation/closed_loop.h"

#include <chrono>
#include <ranges>
#include <utility>

#include "fpd/session.h"
#include "proto/support/status.h"

namespace fpd::simulation {
namespace {

v1::Step BuildStep(const Plant& plant, Rollout& rollout, const v1::Environment& environment) {
  v1::Step step;
  step.mutable_state()->Add(rollout.measurements().begin(), rollout.measurements().end());
  step.mutable_disturbances()->Add(plant.disturbances.begin(), plant.disturbances.end());
  step.mutable_applied()->Add(rollout.last_action().begin(), rollout.last_action().end());
  step.set_new_episode(step.applied().empty());
  if (environment.has_sample_time()) {
    step.set_time(rollout.trajectory().step_count() * environment.sample_time());
  }
  return step;
}

absl::Status ApplyDecision(v1::Decision decision, const Policy& behavior_policy, Rollout& rollout,
                           LoopResult& result) {
  if (!decision.error().empty()) {
    return MakeFailedPreconditionError("step {} was refused: {}", decision.step(),
                                       decision.error());
  }
  if (decision.status() == v1::STATUS_LOCAL) {
    return MakeUnavailableError("the server stopped responding");
  }
  if (decision.status() != v1::STATUS_OK) {
    LoopResult::Warning& warning = result.warnings[decision.status()];
    if (warning.step_count++ == 0) warning.first_note = decision.note();
  }
  rollout.ApplyAction(behavior_policy ? behavior_policy(rollout)
                                      : ConvertToVector(decision.action()));
  result.last_decision = std::move(decision);
  if (rollout.IsDone()) result.trajectory = rollout.trajectory();
  return absl::OkStatus();
}

absl::Status RunRollouts(Batch& batch, const Plant& plant, const Ideal& ideal,
                         const std::vector<LoopConfig>& loops,
                         const ProgressCallback& report_progress,
                         std::vector<LoopResult>& results) {
  std::vector<Rollout> rollouts;
  std::vector<std::size_t> active_indices;
  for (const LoopConfig& loop : loops) {
    active_indices.push_back(rollouts.size());
    rollouts.emplace_back(plant, ideal, loop.rollout);
  }
  for (std::int64_t round_index = 0; !active_indices.empty(); ++round_index) {
    std::vector<v1::Step> steps;
    for (const std::size_t i : active_indices) {
      steps.push_back(BuildStep(plant, rollouts[i], batch.environment()));
      steps.back().set_session(results[i].session.name());
    }
    FPD_ASSIGN_OR_RETURN(std::vector<v1::Decision> decisions, batch.Step(std::move(steps)));
    for (auto [i, decision] : std::views::zip(active_indices, decisions)) {
      FPD_RETURN_IF_ERROR(
          ApplyDecision(std::move(decision), loops[i].behavior_policy, rollouts[i], results[i]));
    }
    std::erase_if(active_indices, [&](std::size_t i) { return rollouts[i].IsDone(); });
    if (report_progress) report_progress(round_index);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<LoopResult>> RunClosedLoops(const Client& client, v1::Spec spec,
                                                       const Plant& plant, const Ideal& ideal,
                                                       const std::vector<LoopConfig>& loops,
                                                       const ProgressCallback& report_progress) {
  // No real plant depends on this loop, so an unreachable server is an error rather than an outage
  // to ride through.
  Batch batch(client, {.deadline = std::chrono::minutes(1)});
  std::vector<LoopResult> results(loops.size());
  absl::Status status = [&] {
    for (std::size_t i = 0; i < loops.size(); ++i) {
      *spec.mutable_session() = loops[i].options;
      FPD_ASSIGN_OR_RETURN(results[i].session, batch.Open(spec));
    }
    return RunRollouts(batch, plant, ideal, loops, report_progress, results);
  }();
  if (!absl::IsUnavailable(status)) status.Update(batch.Close());
  FPD_RETURN_IF_ERROR(status);
  return results;
}

}  // namespace fpd::simulation
