// Creating, restoring, reconfiguring, saving and closing a Session. session.cc has its step path.
#include <algorithm>
#include <limits>
#include <utility>

#include "proto/support/status.h"
#include "server/common/runtime/clock.h"
#include "server/service/factory/loop_config_cache.h"
#include "server/service/session/checkpoint_format.h"
#include "server/service/session/decision_message.h"
#include "server/service/session/session.h"
#include "server/service/spec/fields.h"

namespace fpd::service {

Session::Session(const SessionDependencies& dependencies, EnvironmentPtr environment,
                 v1::Session description)
    : dependencies_(dependencies),
      description_(std::move(description)),
      environment_(std::move(environment)) {}

absl::StatusOr<std::unique_ptr<Session>> Session::Create(const SessionDependencies& dependencies,
                                                         SessionParameters parameters) {
  auto& [environment, ideal, description, controller, auto_lags] = parameters;
  FPD_ASSIGN_OR_RETURN(const auto signal_pin, dependencies.catalog.PinSignals(*environment));
  description.mutable_ideal()->set_name(ideal->message.name());
  description.mutable_ideal()->set_version(ideal->message.version());
  description.set_created(runtime::GetUnixTime());

  std::unique_ptr<Session> session(new Session(dependencies, environment, std::move(description)));
  session->loop_ = std::make_unique<control::ControlLoop>(
      std::move(controller), dependencies.controller_factory.GetLoopConfig(environment));
  session->loop_revision_ = environment->message.revision();
  *session->state_.mutable_requested_ideal() = session->description_.ideal();
  if (!session->description_.pinned()) {
    session->state_.mutable_requested_ideal()->clear_version();
    session->latest_ideal_ = ideal;
  }
  session->ideal_ = std::move(ideal);
  *session->state_.mutable_initial_environment() = environment->message;
  session->state_.set_auto_lags(auto_lags);
  session->RenewLease();
  if (session->is_ephemeral()) return session;
  session->last_write_.generation = dependencies.store.generation();
  FPD_ASSIGN_OR_RETURN(session->source_id_,
                       dependencies.store.CreateSession(environment->id, session->description_,
                                                        session->SerializeCheckpoint()));
  return session;
}

absl::StatusOr<std::unique_ptr<Session>> Session::Load(const SessionDependencies& dependencies,
                                                       EnvironmentPtr environment,
                                                       const std::string& name) {
  // Whether the commit succeeds or fails, none of the session's writes is queued afterward.
  dependencies.store.Flush().IgnoreError();
  const uint64_t generation = dependencies.store.generation();
  FPD_ASSIGN_OR_RETURN(const auto stored, dependencies.store.FindSession(environment->id, name));
  if (!stored) return nullptr;

  std::unique_ptr<Session> session(
      new Session(dependencies, std::move(environment), stored->session));
  session->source_id_ = stored->id;
  session->last_write_.generation = generation;
  session->last_durable_step_ = stored->session.next_step() - 1;
  FPD_RETURN_IF_ERROR(session->RestoreCheckpoint(stored->checkpoint));
  return session;
}

absl::Status Session::RestoreCheckpoint(const std::string& serialized) {
  const auto make_corruption_error = [this](const std::string& cause) {
    return MakeDataLossError("the checkpoint of session '{}' is corrupt: {}", description_.name(),
                             cause);
  };
  if (!state_.ParseFromString(serialized)) return make_corruption_error("it cannot be parsed");
  absl::StatusOr<control::Archive> archive = ReadArchive(state_);
  if (!archive.ok()) return make_corruption_error(GetErrorMessage(archive.status()));
  if (description_.closed()) return absl::OkStatus();

  const v1::IdealRef& ideal = description_.ideal();
  FPD_ASSIGN_OR_RETURN(
      ideal_, dependencies_.catalog.FindIdeal(*environment_, ideal.name(), ideal.version()));
  FPD_ASSIGN_OR_RETURN(const ValidatedEnvironment saved_environment,
                       ReadEnvironment(state_, environment_->id));
  FPD_ASSIGN_OR_RETURN(auto controller, dependencies_.controller_factory.CreateForRestore(
                                            saved_environment, ideal_->distribution, description_,
                                            state_.auto_lags()));
  loop_ = std::make_unique<control::ControlLoop>(std::move(controller),
                                                 CreateLoopConfig(saved_environment));
  loop_revision_ = saved_environment.message.revision();
  state_.clear_archive();
  loop_->SerializeState(*archive);
  if (!archive->status().ok()) return make_corruption_error(GetErrorMessage(archive->status()));

  // Checkpoints written by version 0.1.0 lack the layout of their decision. A constant rule has
  // none.
  if (state_.has_latest_decision() && state_.latest_decision().status() != v1::STATUS_SAFE_ACTION) {
    WriteRuleStateLayout(loop_->GetStateLayout(), *state_.mutable_latest_decision());
  }
  FPD_RETURN_IF_ERROR(ReplaySteps());

  // This snapshot is private to the session. Marking it makes the next step look up the latest.
  if (!description_.pinned()) {
    latest_ideal_ = ideal_;
    latest_ideal_->is_stale = true;
  }
  return absl::OkStatus();
}

absl::Status Session::ReplaySteps() {
  const int64_t first_step = state_.next_step();
  // Also read the preceding step, because a repeat of the latest step is compared with its record.
  FPD_ASSIGN_OR_RETURN(const auto records, dependencies_.store.ReadSteps(
                                               source_id_, std::max<int64_t>(first_step - 1, 0),
                                               std::numeric_limits<int>::max()));
  for (const storage::StepRecord& stored : records) {
    record_ = stored;
    if (stored.step < first_step) continue;
    if (stored.setpoint_override) {
      WriteVector(ViewAsVector(stored.setpoint), state_.mutable_setpoint());
    }
    ComputeDecision(/*is_consecutive=*/state_.next_step() > 0 &&
                    stored.episode == state_.episode());
    // A strategy that reads a changed history may decide differently; the plant got the stored
    // action.
    if (record_.advised != stored.advised && !stored.manual) {
      loop_->OverrideAction(stored.advised);
      WriteVector(loop_->action(), state_.mutable_latest_decision()->mutable_action());
    }
  }
  return absl::OkStatus();
}

v1::Session Session::GetDescription() const {
  v1::Session description = description_;
  description.set_next_step(state_.next_step());
  return description;
}

Matrix Session::GetFilterMatrix() const { return loop_ ? loop_->ComputeFilterMatrix() : Matrix(); }

absl::Status Session::RefreshSnapshots() {
  bool has_changed = false;
  if (environment_->is_stale) {
    FPD_ASSIGN_OR_RETURN(EnvironmentPtr current,
                         dependencies_.catalog.FindEnvironment(description_.environment()));
    if (current->id != environment_->id ||
        FindChangedSignalField(current->message, environment_->message)) {
      return MakeNotFoundError(
          "the environment of session '{}' was deleted, or its signals have changed",
          description_.name());
    }
    environment_ = std::move(current);
  }
  if (loop_revision_ != environment_->message.revision()) {
    loop_->SetConfig(dependencies_.controller_factory.GetLoopConfig(environment_));
    loop_revision_ = environment_->message.revision();
    *state_.mutable_active_environment() = environment_->message;
    state_.mutable_active_environment()->clear_model();
    has_changed = true;
  }
  if (latest_ideal_ && latest_ideal_->is_stale) {
    // Only an ephemeral session's ideal can be deleted while in use. The session keeps its copy.
    auto latest = dependencies_.catalog.FindIdeal(*environment_, ideal_->message.name(), 0);
    if (!absl::IsNotFound(latest.status())) FPD_RETURN_IF_ERROR(latest.status());
    latest_ideal_ = latest.value_or(nullptr);
    if (latest_ideal_ && latest_ideal_->message.version() != ideal_->message.version()) {
      // Control must continue even if another client publishes an ideal that has no solution.
      if (const absl::Status status = AdoptIdeal(latest_ideal_); !status.ok()) {
        state_.set_ideal_rejection_reason(fmt::format("version {} of the ideal: {}",
                                                      latest_ideal_->message.version(),
                                                      GetErrorMessage(status)));
      }
      has_changed = true;
    }
  }
  return has_changed ? SaveCheckpoint() : absl::OkStatus();
}

absl::Status Session::AdoptIdeal(IdealPtr ideal) {
  FPD_RETURN_IF_ERROR(loop_->SetIdeal(ideal->distribution));
  if (!std::ranges::equal(ideal->message.state().mean(), ideal_->message.state().mean())) {
    state_.clear_setpoint();
  }
  ideal_ = std::move(ideal);
  state_.clear_ideal_rejection_reason();
  description_.mutable_ideal()->set_name(ideal_->message.name());
  description_.mutable_ideal()->set_version(ideal_->message.version());
  return absl::OkStatus();
}

absl::Status Session::SwitchIdeal(IdealPtr ideal, bool is_pinned) {
  FPD_RETURN_IF_ERROR(RefreshSnapshots());
  const bool is_current = ideal->message.name() == ideal_->message.name() &&
                          ideal->message.version() == ideal_->message.version();
  if (!is_current) FPD_RETURN_IF_ERROR(AdoptIdeal(ideal));
  state_.clear_ideal_rejection_reason();
  latest_ideal_ = is_pinned ? nullptr : std::move(ideal);
  description_.set_pinned(is_pinned);
  FPD_RETURN_IF_ERROR(SaveCheckpoint());
  return FlushWrites();
}

// Leases derive from the clock, so that a new session accepts no lease of a deleted session with
// the same name.
void Session::RenewLease() {
  state_.set_lease(
      std::max(state_.lease() + 1, static_cast<int64_t>(runtime::GetUnixTime() * 1e6)));
}

absl::Status Session::TakeOver(const v1::IdealRef& requested_ideal) {
  FPD_RETURN_IF_ERROR(RefreshSnapshots());
  *state_.mutable_requested_ideal() = requested_ideal;
  RenewLease();
  FPD_RETURN_IF_ERROR(SaveCheckpoint());
  return FlushWrites();
}

absl::Status Session::Close() {
  description_.set_closed(true);
  loop_.reset();
  Checkpoint closed_state;
  closed_state.set_next_step(state_.next_step());
  closed_state.mutable_rule_trace()->Swap(state_.mutable_rule_trace());
  state_ = std::move(closed_state);
  FPD_RETURN_IF_ERROR(SaveCheckpoint());
  return FlushWrites();
}

std::string Session::SerializeCheckpoint() {
  control::Archive archive;
  if (loop_) loop_->SerializeState(archive);
  WriteArchive(archive, state_);
  std::string serialized = state_.SerializeAsString();
  state_.clear_archive();
  return serialized;
}

absl::Status Session::SaveCheckpoint() {
  if (is_ephemeral()) return absl::OkStatus();
  steps_since_checkpoint_ = 0;
  std::string checkpoint = SerializeCheckpoint();
  enqueued_bytes_ += checkpoint.size();
  return TrackWrite(dependencies_.store.SaveSession(last_write_.generation, source_id_,
                                                    GetDescription(), std::move(checkpoint)));
}

absl::Status Session::FlushWrites() {
  if (is_ephemeral()) return absl::OkStatus();
  FPD_RETURN_IF_ERROR(dependencies_.store.Flush());
  if (HasLostWrites()) {
    return MakeUnavailableError("session '{}' could not be stored", description_.name());
  }
  return absl::OkStatus();
}

}  // namespace fpd::service
