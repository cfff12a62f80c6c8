// Holds one session's steps from their submission until the server reports them durable. It does no
// I/O: the batch sends the steps that it returns, and passes the server's decisions back to it.
#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "client/cpp/fallback_controller.h"
#include "fpd/v1/spec.pb.h"

namespace fpd::inline client_api {

class RetransmissionBuffer {
 public:
  // Beyond this count the oldest steps are dropped, which leaves a gap in the history and is
  // reported as data loss.
  static constexpr std::size_t kMaxBufferedSteps = 100'000;

  // `environment` must outlive the buffer, and may be updated to a later revision meanwhile.
  RetransmissionBuffer(const v1::OpenSessionResponse& open_response,
                       const v1::Environment& environment);

  // Numbers and buffers a step. Its decision will be written to `result`.
  void AddStep(v1::Step step, v1::Decision* result);
  // Returns the next step to send and marks it as sent; null if there is none.
  const v1::Step* TakeUnsentStep();
  // Processes the server's response to step `step_number`.
  void AcknowledgeStep(std::int64_t step_number, v1::Decision decision);

  // Decides the unanswered steps with the fallback controller. They stay buffered for the server.
  void DecideLocally(std::chrono::duration<double> local_control_timeout);
  void DropUnansweredSteps();

  // After a connection error, which of the sent steps the server has is unknown until RewindTo
  // supplies the session's `next_step`.
  void MarkPositionUnknown() {
    is_position_unknown_ |= !steps_.empty() && steps_.begin()->first < first_unsent_step_;
  }
  bool is_position_unknown() const { return is_position_unknown_; }
  void RewindTo(std::int64_t server_next_step);

  bool is_synced() const { return steps_.empty(); }
  void MarkAllSynced() {
    steps_.clear();
    RewindTo(next_step_);
  }
  // Whether another client has acquired the session's lease.
  bool is_taken_over() const { return is_taken_over_; }
  // Returns and clears the DATA_LOSS error for steps that were applied but will never be stored.
  absl::Status TakeDataLossError() { return std::exchange(data_loss_error_, absl::OkStatus()); }

 private:
  struct PendingStep {
    v1::Step step;
    v1::Decision* result;  // Null once the caller has a decision.
  };
  using StepIterator = std::map<std::int64_t, PendingStep>::iterator;

  void DeliverDecision(StepIterator position, v1::Decision decision);
  void FillAppliedAction(v1::Step& step) const;
  void RecordDataLoss(const std::string& cause);

  const v1::Environment* environment_;
  std::string session_name_;
  std::int64_t lease_;
  bool is_ephemeral_;
  std::map<std::int64_t, PendingStep> steps_;  // By step number.
  std::int64_t next_step_;
  std::int64_t first_unanswered_step_;
  std::int64_t first_unsent_step_;
  std::int64_t synced_through_ = -1;
  bool is_position_unknown_ = false;
  bool is_taken_over_ = false;
  absl::Status data_loss_error_;
  // The action that was last returned to the caller.
  google::protobuf::RepeatedField<double> last_action_;
  bool is_last_action_local_ = false;
  FallbackController fallback_controller_;
};

}  // namespace fpd::inline client_api
