// The step path of a Session. session_lifecycle.cc has its other methods.
#include "server/service/session/session.h"

#include <algorithm>
#include <chrono>
#include <span>
#include <vector>

#include "proto/support/status.h"
#include "server/service/session/decision_message.h"
#include "server/service/session/rule_trace.h"
#include "server/service/session/step_input.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

constexpr int kStepsPerCheckpoint = 256;
// A longer step would delay the other streams of its completion queue.
constexpr std::chrono::microseconds kMaxInlineStepTime{300};
// With more entries in the gain, the first step at which a limit is active may exceed that time.
constexpr int kMaxInlineGainSize = 500;
constexpr int64_t kMaxSlowStepScore = 256;

// The result refers to the vectors of `record`.
control::LoopInput ToLoopInput(const storage::StepRecord& record, bool is_consecutive) {
  return {.step = record.step,
          .outputs = record.states,
          .disturbances = record.disturbances,
          .applied_action = record.applied,
          .setpoint = record.setpoint_override ? record.setpoint : std::span<const double>(),
          .preview = record.preview,
          .continues_episode = is_consecutive,
          .is_learnable = record.learn,
          .is_manual = record.manual,
          .is_local = record.status == v1::STATUS_LOCAL};
}

}  // namespace

bool Session::HasLostWrites() const {
  return has_failed_write_ ||
         (!is_ephemeral() && last_write_.generation != dependencies_.store.generation());
}

bool Session::CanRunInline(const v1::Step& step) const {
  return !HasLostWrites() && !environment_->is_stale &&
         !(latest_ideal_ && latest_ideal_->is_stale) && slow_step_score_ < 2 &&
         state_.latest_decision().gain().values_size() <= kMaxInlineGainSize &&
         step.step() >= state_.next_step() - 1;
}

absl::Status Session::CheckAccess(const auth::Caller& caller) const {
  if (!caller.is_admin && caller.name != description_.owner()) {
    return MakePermissionDeniedError("session '{}' belongs to another agent", description_.name());
  }
  if (description_.closed()) {
    return MakeFailedPreconditionError("session '{}' is closed", description_.name());
  }
  return absl::OkStatus();
}

std::optional<CommitPosition> Session::ProcessStep(const v1::Step& step, LeaseState& lease_state,
                                                   v1::Decision& reply) {
  if (const absl::Status status = DispatchStep(step, lease_state, reply); !status.ok()) {
    if (reply.action().empty()) WriteVector(loop_->action(), reply.mutable_action());
    WriteRefusal(status, reply);
  }
  reply.set_step(step.step());
  if (is_ephemeral() || description_.options().durability() == v1::DURABILITY_DEFERRED ||
      has_failed_write_) {
    reply.set_synced_through(UpdateLastDurableStep());
    return std::nullopt;
  }
  reply.set_synced_through(state_.next_step() - 1);
  return last_write_;
}

absl::Status Session::DispatchStep(const v1::Step& step, LeaseState& lease_state,
                                   v1::Decision& reply) {
  FPD_RETURN_IF_ERROR(CheckLease(step, lease_state));
  FPD_RETURN_IF_ERROR(RefreshSnapshots());
  if (0 <= step.step() && step.step() < state_.next_step()) return ProcessRepeatedStep(step, reply);
  FPD_RETURN_IF_ERROR(ProcessNewStep(step, reply));
  lease_state.next_step = state_.next_step();
  return absl::OkStatus();
}

absl::Status Session::CheckLease(const v1::Step& step, LeaseState& lease_state) {
  // The connection's lease is newer than the session's if a failed commit rolled the session back.
  if (step.lease() == 0 && lease_state.can_take_over &&
      (lease_state.lease == 0 || lease_state.lease > state_.lease())) {
    RenewLease();
    lease_state.lease = state_.lease();
    FPD_RETURN_IF_ERROR(SaveCheckpoint());
  }
  if (step.lease() != 0) lease_state.lease = step.lease();
  if (lease_state.lease != 0 && lease_state.lease != state_.lease()) {
    return MakeAbortedError("session '{}' was taken over by another connection",
                            description_.name());
  }
  // Accepted steps were lost. Treating this as a gap would mean that they are never retransmitted.
  if (lease_state.next_step > state_.next_step() && step.step() > state_.next_step()) {
    return MakeUnavailableError("the steps from {} on could not be stored", state_.next_step());
  }
  return absl::OkStatus();
}

absl::Status Session::ProcessNewStep(const v1::Step& step, v1::Decision& reply) {
  const bool is_first_step = state_.next_step() == 0;
  const double time = GetStepTime(step);
  const bool is_consecutive = !is_first_step && step.step() == state_.next_step() &&
                              !step.new_episode() && !state_.last_step_refused() &&
                              !HasTimeGap(step, *environment_, record_.time, time);
  if (const absl::Status status = CheckStep(step, *environment_, is_first_step); !status.ok()) {
    return RefuseStep(step, status, reply);
  }

  CopyStep(step, record_);
  record_.time = time;
  record_.episode = state_.episode() + (is_first_step || is_consecutive ? 0 : 1);
  if (record_.applied.empty()) {
    record_.applied.assign(loop_->action().begin(), loop_->action().end());
  }
  if (!step.setpoint().empty()) *state_.mutable_setpoint() = step.setpoint();
  record_.setpoint_override = !state_.setpoint().empty();
  const RepeatedDouble& setpoint =
      record_.setpoint_override ? state_.setpoint() : ideal_->message.state().mean();
  record_.setpoint.assign(setpoint.begin(), setpoint.end());
  record_.setpoint.resize(record_.states.size());
  record_.ideal = ideal_->message.name();
  record_.ideal_version = ideal_->message.version();

  const auto start_time = std::chrono::steady_clock::now();
  ComputeDecision(is_consecutive);
  const int64_t overrun = (std::chrono::steady_clock::now() - start_time) / kMaxInlineStepTime;
  slow_step_score_ =
      std::clamp<int64_t>(slow_step_score_ + (overrun > 0 ? overrun : -1), 0, kMaxSlowStepScore);
  reply = state_.latest_decision();
  if (is_ephemeral()) return absl::OkStatus();

  FPD_RETURN_IF_ERROR(
      TrackWrite(dependencies_.store.AppendStep(last_write_.generation, source_id_, record_)));
  enqueued_bytes_ += sizeof(double) * (2 * record_.states.size() + record_.preview.size() + 16);
  if (description_.options().durability() == v1::DURABILITY_DEFERRED) {
    pending_steps_.emplace_back(last_write_.sequence, record_.step);
  }
  return steps_since_checkpoint_ < kStepsPerCheckpoint ? absl::OkStatus() : SaveCheckpoint();
}

void Session::ComputeDecision(bool is_consecutive) {
  const control::LoopResult result = loop_->RunStep(ToLoopInput(record_, is_consecutive));
  v1::Decision& decision = *state_.mutable_latest_decision();
  WriteDecision(result, decision);
  decision.set_step(record_.step);
  decision.set_ideal_version(record_.ideal_version);
  decision.set_revision(loop_revision_);

  const Vector& advised = record_.manual ? result.mean : result.action;
  record_.advised.assign(advised.begin(), advised.end());
  record_.faulty = result.is_faulty;
  if (record_.status != v1::STATUS_LOCAL) record_.status = decision.status();

  // This status is reported, but not stored with the step.
  if (!state_.ideal_rejection_reason().empty() && decision.status() == v1::STATUS_OK) {
    decision.set_status(v1::STATUS_HELD_BACK);
    decision.set_note(state_.ideal_rejection_reason());
  }
  if (record_.step >= next_trace_step_) {
    next_trace_step_ = UpdateRuleTrace(decision, *state_.mutable_rule_trace());
  }
  state_.set_next_step(record_.step + 1);
  state_.set_episode(record_.episode);
  state_.set_last_step_refused(false);
  ++steps_since_checkpoint_;
}

absl::Status Session::ProcessRepeatedStep(const v1::Step& step, v1::Decision& reply) {
  const bool is_latest = step.step() == state_.next_step() - 1;
  std::vector<storage::StepRecord> records = {record_};
  if (!is_latest && !is_ephemeral()) {
    FPD_RETURN_IF_ERROR(FlushWrites());
    FPD_ASSIGN_OR_RETURN(records, dependencies_.store.ReadSteps(source_id_, step.step(), 1));
  }
  if (records.empty() || records[0].step != step.step()) {
    return RefuseStep(
        step,
        MakeInvalidArgumentError("step: {} is past, and is not stored; the next is {}", step.step(),
                                 state_.next_step()),
        reply);
  }
  const storage::StepRecord& stored = records[0];
  if (const auto field = FindConflictingField(step, stored)) {
    return RefuseStep(
        step,
        MakeInvalidArgumentError("step: {} was already used, with another {}; the next is {}",
                                 step.step(), *field, state_.next_step()),
        reply);
  }
  if (is_latest) {
    reply = state_.latest_decision();
  } else {
    WriteVector(ViewAsVector(stored.manual ? stored.applied : stored.advised),
                reply.mutable_action());
    reply.set_status(v1::STATUS_ACKNOWLEDGED);
    reply.set_ideal_version(stored.ideal_version);
    reply.set_revision(environment_->message.revision());
  }
  return absl::OkStatus();
}

absl::Status Session::RefuseStep(const v1::Step& step, const absl::Status& cause,
                                 v1::Decision& reply) {
  std::span<const double> applied_action;
  if (CheckVector(step.applied(), environment_->signals.action_count, "action", "applied").ok()) {
    applied_action = absl::MakeConstSpan(step.applied());
  }
  const control::RefusalResult refusal = loop_->RefuseStep(applied_action);
  WriteActionAndRule(refusal.result, reply);
  reply.set_ideal_version(ideal_->message.version());
  reply.set_revision(loop_revision_);
  if (state_.last_step_refused() && !refusal.has_state_changed) return cause;
  state_.set_last_step_refused(true);
  FPD_RETURN_IF_ERROR(SaveCheckpoint());
  return cause;
}

int64_t Session::UpdateLastDurableStep() {
  if (is_ephemeral()) return state_.next_step() - 1;
  // Read the sequence number before the generation: after a failed commit, it advances past writes
  // that were dropped.
  const storage::SequenceNumber durable_sequence = dependencies_.store.durable_sequence();
  if (HasLostWrites()) return last_durable_step_;
  while (!pending_steps_.empty() && pending_steps_.front().first <= durable_sequence) {
    last_durable_step_ = pending_steps_.front().second;
    pending_steps_.pop_front();
  }
  return last_durable_step_;
}

absl::Status Session::TrackWrite(const absl::StatusOr<storage::SequenceNumber>& sequence) {
  if (!sequence.ok()) {
    has_failed_write_ = true;
    return MakeUnavailableError("{}", GetErrorMessage(sequence.status()));
  }
  last_write_.sequence = *sequence;
  return absl::OkStatus();
}

}  // namespace fpd::service
