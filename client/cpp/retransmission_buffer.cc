#include "client/cpp/retransmission_buffer.h"

#include <absl/status/status.h>

#include <algorithm>
#include <utility>

namespace fpd::inline client_api {

RetransmissionBuffer::RetransmissionBuffer(const v1::OpenSessionResponse& open_response,
                                           const v1::Environment& environment)
    : environment_(&environment),
      session_name_(open_response.session().name()),
      lease_(open_response.lease()),
      is_ephemeral_(open_response.session().options().scratch()),
      next_step_(open_response.session().next_step()),
      first_unanswered_step_(next_step_),
      first_unsent_step_(next_step_),
      fallback_controller_(open_response) {}

void RetransmissionBuffer::AddStep(v1::Step step, v1::Decision* result) {
  if (steps_.size() >= kMaxBufferedSteps && steps_.begin()->second.result == nullptr) {
    if (steps_.begin()->second.step.local()) {
      RecordDataLoss("the outage was too long for the buffer of " +
                     std::to_string(kMaxBufferedSteps) + " steps");
    }
    steps_.erase(steps_.begin());
  }
  step.set_session(session_name_);
  step.set_step(next_step_);
  step.set_lease(lease_);
  if (!step.has_sent()) {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    step.set_sent(std::chrono::duration<double>(now).count());
  }
  if (first_unanswered_step_ == next_step_) FillAppliedAction(step);
  steps_.emplace_hint(steps_.end(), next_step_++, PendingStep{std::move(step), result});
}

// When the server processes a step again after a crash, or for the first time after an outage, its
// action can differ from the one that the plant received. So each step reports the applied action.
void RetransmissionBuffer::FillAppliedAction(v1::Step& step) const {
  const bool is_caller_responsible =
      step.mode() == v1::MODE_MANUAL || environment_->require_applied();
  if (is_caller_responsible || !step.applied().empty() ||
      (step.new_episode() && !is_last_action_local_)) {
    return;
  }
  *step.mutable_applied() = last_action_;
}

const v1::Step* RetransmissionBuffer::TakeUnsentStep() {
  const auto position = steps_.lower_bound(first_unsent_step_);
  if (position == steps_.end()) return nullptr;
  first_unsent_step_ = position->first + 1;
  return &position->second.step;
}

void RetransmissionBuffer::DeliverDecision(StepIterator position, v1::Decision decision) {
  last_action_ = decision.action();
  is_last_action_local_ = decision.status() == v1::STATUS_LOCAL;
  first_unanswered_step_ = position->first + 1;
  *std::exchange(position->second.result, nullptr) = std::move(decision);
  if (++position != steps_.end()) FillAppliedAction(position->second.step);
}

void RetransmissionBuffer::AcknowledgeStep(std::int64_t step_number, v1::Decision decision) {
  const auto position = steps_.find(step_number);
  if (position == steps_.end()) return;
  const auto code = static_cast<absl::StatusCode>(decision.error_code());
  const bool is_refused = !decision.error().empty();
  const bool is_awaited = position->second.result != nullptr;
  // A step whose action was applied stays buffered until the server's storage recovers.
  const bool is_storage_error = code == absl::StatusCode::kUnavailable;
  is_taken_over_ |= code == absl::StatusCode::kAborted;
  // A refusal without an action concerns the session, not the step.
  if (is_refused && !is_awaited && !is_storage_error &&
      (is_taken_over_ || decision.action().empty())) {
    RecordDataLoss(decision.error());
  }
  if (!is_refused) synced_through_ = decision.synced_through();
  if (is_awaited) {
    fallback_controller_.ObserveDecision(decision);
    DeliverDecision(position, std::move(decision));
  }
  if (is_ephemeral_ || (is_refused && (is_awaited || !is_storage_error))) steps_.erase(position);
  if (is_taken_over_) synced_through_ = step_number;  // No buffered step can be stored any more.
  steps_.erase(steps_.begin(),
               steps_.lower_bound(std::min(synced_through_ + 1, first_unanswered_step_)));
}

void RetransmissionBuffer::RecordDataLoss(const std::string& cause) {
  data_loss_error_.Update(
      absl::DataLossError("as far as is known, steps of session '" + session_name_ + "' from " +
                          std::to_string(steps_.begin()->first) + " on were not stored: " + cause));
}

void RetransmissionBuffer::DecideLocally(std::chrono::duration<double> local_control_timeout) {
  for (auto position = steps_.lower_bound(first_unanswered_step_); position != steps_.end();
       ++position) {
    v1::Step& step = position->second.step;
    step.set_local(true);
    v1::Decision decision =
        fallback_controller_.ComputeDecision(step, *environment_, local_control_timeout);
    decision.set_synced_through(synced_through_);
    DeliverDecision(position, std::move(decision));
  }
}

void RetransmissionBuffer::DropUnansweredSteps() {
  steps_.erase(steps_.lower_bound(first_unanswered_step_), steps_.end());
  first_unanswered_step_ = next_step_;
}

void RetransmissionBuffer::RewindTo(std::int64_t server_next_step) {
  // A step whose response was lost is resent even if it was stored, to obtain that response. So is
  // the last step that appears stored: a client that took over may have used its number.
  first_unsent_step_ = std::min(server_next_step, first_unanswered_step_) - 1;
  is_position_unknown_ = false;
}

}  // namespace fpd::inline client_api
