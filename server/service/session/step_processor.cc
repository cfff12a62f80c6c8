#include "server/service/session/step_processor.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "proto/support/status.h"
#include "server/service/session/decision_message.h"
#include "server/service/spec/bounds.h"
#include "server/service/spec/fields.h"

namespace fpd::service {
namespace {

// A request with more steps, however fast, would delay the other streams of a completion queue.
constexpr int kMaxInlineStepCount = 32;
// The store's writer thread sends small responses itself. A larger one would delay its next commit.
constexpr int kMaxInlineRuleValueCount = 2000;
// Backpressure: after enqueuing this much, a connection waits for the disk, so that it cannot fill
// the commit queue that all connections share.
constexpr size_t kMaxUnsyncedBytes = 1 << 20;

}  // namespace

StepProcessor::StepProcessor(ServiceContext& context, EnvironmentPtr environment,
                             auth::Caller caller, ConnectionKind kind)
    : context_(context),
      environment_(std::move(environment)),
      caller_(std::move(caller)),
      kind_(kind),
      initial_store_generation_(context.store.generation()) {}

absl::Status StepProcessor::CheckRequestSize(const v1::StepRequest& request) {
  if (request.steps_size() <= kMaxStepsPerRequest) return absl::OkStatus();
  return MakeInvalidArgumentError("steps: has {}, beyond the limit of {}", request.steps_size(),
                                  kMaxStepsPerRequest);
}

void StepProcessor::ProcessRequest(const v1::StepRequest& request, v1::StepResponse& response,
                                   std::function<void()> on_done, bool has_dedicated_thread) {
  has_dedicated_thread_ = has_dedicated_thread;
  request_ = &request;
  response_ = &response;
  on_done_ = std::move(on_done);
  start_time_ = std::chrono::steady_clock::now();
  uncommitted_replies_.clear();
  rule_value_count_ = 0;
  ProcessRemainingSteps(/*can_block=*/kind_ == ConnectionKind::kUnaryCall);
}

void StepProcessor::ProcessRemainingSteps(bool can_block) {
  while (response_->decisions_size() < request_->steps_size()) {
    const v1::Step& step = request_->steps(response_->decisions_size());
    const bool can_run_here = can_block || request_->steps_size() <= kMaxInlineStepCount;
    v1::Decision& reply = *response_->add_decisions();
    if (!can_run_here || !TryProcessStep(step, can_block, reply)) {
      response_->mutable_decisions()->RemoveLast();
      context_.thread_pool.SubmitJob([this] { ProcessRemainingSteps(/*can_block=*/true); });
      return;
    }
    rule_value_count_ += reply.gain().values_size() + reply.covariance().values_size();
  }
  if (uncommitted_replies_.empty()) {
    FinishRequest(absl::OkStatus());
    return;
  }
  unsynced_bytes_ = 0;
  const auto on_commit = [this](const absl::Status& commit_status) {
    if (rule_value_count_ <= kMaxInlineRuleValueCount) {
      FinishRequest(commit_status);
    } else {
      context_.thread_pool.SubmitJob([this, commit_status] { FinishRequest(commit_status); });
    }
  };
  context_.store.RequestCommit(awaited_commit_.generation, awaited_commit_.sequence,
                               can_block || has_dedicated_thread_, on_commit);
}

bool StepProcessor::TryProcessStep(const v1::Step& step, bool can_block, v1::Decision& reply) {
  const auto refuse_step = [&](const absl::Status& cause) {
    reply.set_step(step.step());
    reply.set_synced_through(-1);
    WriteRefusal(cause, reply);
    return true;
  };
  if (rule_value_count_ > kMaxRuleValuesPerResponse) {
    return refuse_step(MakeResourceExhaustedError(
        "steps: their rules exceed {} numbers; send fewer steps in a message",
        kMaxRuleValuesPerResponse));
  }
  if (unsynced_bytes_ > kMaxUnsyncedBytes) {
    if (!can_block) return false;
    context_.store.Flush().IgnoreError();  // Each session detects a failure by HasLostWrites.
    unsynced_bytes_ = 0;
  }
  const absl::StatusOr<SessionHandle*> handle = GetSessionHandle(step.session());
  if (!handle.ok()) return refuse_step(handle.status());
  SessionCacheEntry& entry = *(*handle)->entry;
  LeaseState& lease_state = (*handle)->lease_state;

  std::unique_lock lock(entry.mutex(), std::defer_lock);
  if (can_block) {
    lock.lock();
  } else if (!lock.try_lock() || entry.GetLoadedSession() == nullptr ||
             !entry.GetLoadedSession()->CanRunInline(step)) {
    return false;
  }
  // The inline path never reloads the session, even if a commit has failed since CanRunInline.
  const absl::StatusOr<Session*> found = can_block ? entry.GetSession() : entry.GetLoadedSession();
  if (!found.ok()) return refuse_step(found.status());
  Session& session = **found;
  if (const absl::Status access = session.CheckAccess(caller_); !access.ok()) {
    return refuse_step(access);
  }

  const size_t previously_enqueued_bytes = session.enqueued_bytes();
  const std::optional<CommitPosition> position =
      kind_ == ConnectionKind::kUnaryCall && step.step() == -1
          ? session.ProcessStep(AssignStepNumber(step, session), lease_state, reply)
          : session.ProcessStep(step, lease_state, reply);
  unsynced_bytes_ += session.enqueued_bytes() - previously_enqueued_bytes;
  if (position) {
    if (uncommitted_replies_.empty()) awaited_commit_ = *position;
    awaited_commit_.generation = std::min(awaited_commit_.generation, position->generation);
    awaited_commit_.sequence = std::max(awaited_commit_.sequence, position->sequence);
    uncommitted_replies_.push_back(&reply);
  }
  return true;
}

// Without a step number or a time, steps that were lost in an outage cannot be detected, so the
// first step after an outage starts a new episode.
v1::Step StepProcessor::AssignStepNumber(v1::Step step, const Session& session) const {
  step.set_step(session.state().next_step());
  if (!step.has_time() && session.last_step_time() < context_.last_outage_time) {
    step.set_new_episode(true);
  }
  return step;
}

absl::StatusOr<StepProcessor::SessionHandle*> StepProcessor::GetSessionHandle(
    const std::string& name) {
  if (const auto found = sessions_.find(name); found != sessions_.end()) return &found->second;
  FPD_RETURN_IF_ERROR(CheckName(name, "session"));
  if (sessions_.size() >= kMaxSessionsPerStream) {
    return MakeResourceExhaustedError("a stream may step at most {} sessions",
                                      kMaxSessionsPerStream);
  }
  return &(sessions_[name] = {context_.session_cache.GetEntry(*environment_, name),
                              {.can_take_over = kind_ == ConnectionKind::kStream}});
}

void StepProcessor::FinishRequest(const absl::Status& commit_status) {
  if (!commit_status.ok()) {
    for (v1::Decision* reply : uncommitted_replies_) {
      WriteRefusal(MakeUnavailableError("{}", GetErrorMessage(commit_status)), *reply);
      reply->set_synced_through(-1);
    }
  }
  for (int i = 0; i < response_->decisions_size(); ++i) {
    const v1::Step& step = request_->steps(i);
    const v1::Decision& reply = response_->decisions(i);
    context_.metrics.CountStep(step.local() ? v1::STATUS_LOCAL : reply.status());
    const auto code = static_cast<absl::StatusCode>(reply.error_code());
    if (code == absl::StatusCode::kNotFound) sessions_.erase(step.session());
    if (code != absl::StatusCode::kUnavailable) continue;
    context_.last_outage_time = runtime::GetUnixTime();
    // This reply reports the loss to the client, so CheckLease need not report it again.
    if (const auto found = sessions_.find(step.session()); found != sessions_.end()) {
      found->second.lease_state.next_step = 0;
    }
  }
  context_.metrics.RecordRequestLatency(std::chrono::steady_clock::now() - start_time_);
  std::exchange(on_done_, nullptr)();
}

void StepProcessor::FlushSteps(std::function<void(absl::Status)> on_done) {
  context_.thread_pool.SubmitJob([this, on_done = std::move(on_done)] {
    absl::Status status = context_.store.Flush();
    // After a failed commit, each session's position shows whether its steps were retransmitted.
    if (context_.store.generation() != initial_store_generation_) {
      for (auto& [name, handle] : sessions_) {
        const std::scoped_lock lock(handle.entry->mutex());
        const absl::StatusOr<Session*> session = handle.entry->FindSession();
        status.Update(session.status());
        if (session.ok() && *session != nullptr &&
            (*session)->state().next_step() < handle.lease_state.next_step) {
          status.Update(
              MakeUnavailableError("the last steps of session '{}' could not be stored", name));
        }
      }
    }
    on_done(status);
  });
}

}  // namespace fpd::service
