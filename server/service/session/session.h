// One session in memory: it orders steps, runs the control loop, stores both, and restores them.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "fpd/v1/session.pb.h"
#include "fpd/v1/step.pb.h"
#include "server/common/auth/authorizer.h"
#include "server/control/loop/control_loop.h"
#include "server/service/catalog/catalog.h"
#include "server/service/factory/controller_factory.h"
#include "server/service/session/checkpoint.pb.h"
#include "storage/store.h"

namespace fpd::service {

// The services that all sessions share.
struct SessionDependencies {
  storage::Store& store;
  Catalog& catalog;
  ControllerFactory& controller_factory;
};

// The arguments of a new session.
struct SessionParameters {
  EnvironmentPtr environment;
  IdealPtr ideal;
  v1::Session description;
  std::unique_ptr<control::Controller> controller;
  bool auto_lags = false;
};

// The position of a write in the store's commit queue.
struct CommitPosition {
  uint64_t generation = 0;
  storage::SequenceNumber sequence = 0;
};

// The state of one connection with respect to one session.
struct LeaseState {
  bool can_take_over = true;  // The connection's first step without a lease acquires a new one.
  int64_t lease = 0;
  int64_t next_step = 0;  // The session's next step after this connection's last accepted one.
};

// Not thread-safe: the mutex of its SessionCacheEntry serializes all calls. session.cc implements
// the steps, and session_lifecycle.cc creation, reconfiguration, checkpoints and closing.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Create(const SessionDependencies& dependencies,
                                                         SessionParameters parameters);
  // Returns null if no session of that name is stored, and DATA_LOSS if its checkpoint is corrupt
  // or incomplete. It writes nothing.
  static absl::StatusOr<std::unique_ptr<Session>> Load(const SessionDependencies& dependencies,
                                                       EnvironmentPtr environment,
                                                       const std::string& name);

  v1::Session GetDescription() const;
  const Checkpoint& state() const { return state_; }
  // See control::Controller. Empty if the session is closed or has no Kalman filter.
  control::Matrix GetFilterMatrix() const;
  // The time of the latest accepted step.
  double last_step_time() const { return record_.time; }
  // The approximate size of all writes since the session was loaded.
  size_t enqueued_bytes() const { return enqueued_bytes_; }
  // A `scratch` session, which is never stored.
  bool is_ephemeral() const { return description_.options().scratch(); }

  // Whether the store has dropped one of its writes. The session must then be loaded again.
  bool HasLostWrites() const;
  // Whether ProcessStep is expected to return within microseconds, without blocking.
  bool CanRunInline(const v1::Step& step) const;

  // Fails unless the session is open, and `caller` is its owner or an administrator.
  absl::Status CheckAccess(const auth::Caller& caller) const;

  // Requires a successful CheckAccess. Returns the write, if any, that must be durable before
  // `reply` is sent.
  std::optional<CommitPosition> ProcessStep(const v1::Step& step, LeaseState& lease_state,
                                            v1::Decision& reply);

  // These return once the change and all earlier steps are durable.
  absl::Status TakeOver(const v1::IdealRef& requested_ideal);
  absl::Status SwitchIdeal(IdealPtr ideal, bool is_pinned);
  absl::Status Close();

 private:
  Session(const SessionDependencies& dependencies, EnvironmentPtr environment,
          v1::Session description);

  absl::Status RestoreCheckpoint(const std::string& serialized);
  // Runs the steps that were stored after the checkpoint.
  absl::Status ReplaySteps();
  // Adopts a new revision of the environment, and a new version of an ideal that is not pinned.
  absl::Status RefreshSnapshots();
  absl::Status AdoptIdeal(IdealPtr ideal);
  void RenewLease();
  std::string SerializeCheckpoint();
  absl::Status SaveCheckpoint();
  // Records the position of an enqueued write, or else that the write was lost.
  absl::Status TrackWrite(const absl::StatusOr<storage::SequenceNumber>& sequence);
  absl::Status FlushWrites();

  absl::Status DispatchStep(const v1::Step& step, LeaseState& lease_state, v1::Decision& reply);
  absl::Status CheckLease(const v1::Step& step, LeaseState& lease_state);
  absl::Status ProcessNewStep(const v1::Step& step, v1::Decision& reply);
  absl::Status ProcessRepeatedStep(const v1::Step& step, v1::Decision& reply);
  absl::Status RefuseStep(const v1::Step& step, const absl::Status& cause, v1::Decision& reply);
  // Runs the control loop on `record_`, and updates `record_` and `state_` with the result.
  void ComputeDecision(bool is_consecutive);
  int64_t UpdateLastDurableStep();

  const SessionDependencies dependencies_;
  v1::Session description_;
  Checkpoint state_;
  std::unique_ptr<control::ControlLoop> loop_;  // Null once the session is closed.
  int64_t loop_revision_ = 0;   // The environment revision whose limits `loop_` enforces.
  storage::StepRecord record_;  // The latest accepted step.

  EnvironmentPtr environment_;
  IdealPtr ideal_;
  IdealPtr latest_ideal_;  // The newest version seen, even if rejected; null if `ideal_` is pinned.

  storage::SourceId source_id_ = 0;
  CommitPosition last_write_;
  size_t enqueued_bytes_ = 0;
  bool has_failed_write_ = false;
  int steps_since_checkpoint_ = 0;
  int64_t next_trace_step_ = 0;
  // With deferred durability: the sequence and step numbers of steps that may not be durable yet.
  std::deque<std::pair<storage::SequenceNumber, int64_t>> pending_steps_;
  int64_t last_durable_step_ = -1;
  // A leaky bucket: a slow step adds its duration, in units of kMaxInlineStepTime, and a fast step
  // subtracts one.
  int slow_step_score_ = 2;
};

}  // namespace fpd::service
