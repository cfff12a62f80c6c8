// Sends the buffered steps of a batch's sessions, and retransmits them after connection errors.
#include <algorithm>
#include <map>
#include <thread>
#include <utility>

#include "client/cpp/retransmission_buffer.h"
#include "client/cpp/step_stream.h"
#include "fpd/session.h"
#include "proto/support/status.h"

namespace fpd::inline client_api {
namespace {

using namespace std::chrono_literals;
using SessionStub = v1::SessionService::Stub;

constexpr int kMaxStepsPerMessage = 1024;
constexpr std::size_t kTargetMessageBytes = 1 << 20;
constexpr Duration kMinRetryDelay = 10ms;
constexpr Duration kMaxRetryDelay = 500ms;

Deadline ComputeDeadline(std::optional<Duration> timeout) {
  constexpr Duration kMaxTimeout = 100 * 8766h;  // A century. More would overflow the clock.
  if (!timeout || !(*timeout < kMaxTimeout)) return kNoDeadline;
  return Deadline::clock::now() + std::chrono::duration_cast<Deadline::duration>(*timeout);
}

}  // namespace

class Batch::StepSender {
 public:
  StepSender(Client client, OutagePolicy policy) : client_(std::move(client)), policy_(policy) {}

  absl::StatusOr<v1::Session> Open(const v1::Spec& spec, const std::string& name) {
    if (!buffers_.empty() && spec.environment().name() != environment_.name()) {
      return absl::InvalidArgumentError("environment.name is '" + spec.environment().name() +
                                        "', but this batch serves the environment " +
                                        environment_.name());
    }
    if (const auto existing = buffers_.find(name); existing != buffers_.end()) {
      RetransmissionBuffer& buffer = existing->second;
      if (!buffer.is_taken_over() || !buffer.is_synced()) {
        return absl::AlreadyExistsError("session '" + name + "' is already open in this batch");
      }
      data_loss_error_.Update(buffer.TakeDataLossError());
    }
    v1::OpenSessionRequest request;
    *request.mutable_spec() = spec;
    request.set_session(name);
    FPD_ASSIGN_OR_RETURN(const auto open_response,
                         client_.Call(&SessionStub::OpenSession, request));
    environment_ = open_response.environment();
    notices_.assign(open_response.notices().begin(), open_response.notices().end());
    request_.set_environment(environment_.name());
    buffers_.insert_or_assign(open_response.session().name(),
                              RetransmissionBuffer(open_response, environment_));
    return open_response.session();
  }

  absl::StatusOr<std::vector<v1::Decision>> Step(std::vector<v1::Step> steps) {
    const Deadline deadline = ComputeDeadline(policy_.deadline);
    std::vector<RetransmissionBuffer*> buffers;
    buffers.reserve(steps.size());
    for (const v1::Step& step : steps) {
      const auto found = buffers_.find(step.session());
      if (found == buffers_.end()) {
        return absl::NotFoundError("no session '" + step.session() + "' is open in this batch");
      }
      buffers.push_back(&found->second);
    }
    std::vector<v1::Decision> decisions(steps.size());
    if (steps.empty()) return decisions;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      buffers[i]->AddStep(std::move(steps[i]), &decisions[i]);
    }

    absl::Status status = DeliverSteps(deadline);
    if (IsBreak(status)) {
      for (RetransmissionBuffer* buffer : buffers) buffer->DecideLocally(policy_.coast);
    } else if (!status.ok()) {
      for (RetransmissionBuffer* buffer : buffers) buffer->DropUnansweredSteps();
      return status;
    } else if (latest_revision_ > environment_.revision()) {
      RefreshEnvironment(std::min(deadline, ComputeDeadline(5s)));
    }
    return decisions;
  }

  absl::Status Flush(Duration timeout) {
    const Deadline deadline = ComputeDeadline(timeout);
    const auto is_synced = [](const auto& entry) { return entry.second.is_synced(); };
    absl::Status status = RetryUntil(deadline, [&] {
      if (std::ranges::all_of(buffers_, is_synced)) return absl::OkStatus();
      FPD_RETURN_IF_ERROR(ExchangeSteps(deadline, /*accept_storage_errors=*/false));
      return std::ranges::all_of(buffers_, is_synced) ? absl::OkStatus() : WaitForSync(deadline);
    });
    if (IsBreak(status)) {
      return absl::UnavailableError("the last steps may not be stored: " + GetErrorMessage(status));
    }
    status.Update(std::exchange(data_loss_error_, absl::OkStatus()));
    for (auto& [name, buffer] : buffers_) status.Update(buffer.TakeDataLossError());
    return status;
  }

  absl::Status Close() {
    stream_.reset();
    in_flight_buffers_.clear();
    v1::CloseSessionRequest request;
    request.set_environment(environment_.name());
    absl::Status status;
    for (const auto& [name, buffer] : buffers_) {
      request.set_session(name);
      // A session that another client has taken over is left for that client to close.
      if (!buffer.is_taken_over()) {
        status.Update(client_.Call(&SessionStub::CloseSession, request).status());
      }
    }
    if (status.ok()) buffers_.clear();
    return status;
  }

  const v1::Environment& environment() const { return environment_; }
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  // Obtains a decision for every step. A storage error on the server is retried like a connection
  // error. Without a deadline it is returned after one retry, so that the caller does not block
  // indefinitely.
  absl::Status DeliverSteps(Deadline deadline) {
    had_storage_error_ = false;
    return RetryUntil(deadline, [&] {
      return ExchangeSteps(deadline, had_storage_error_ && deadline == kNoDeadline);
    });
  }

  template <typename Attempt>
  absl::Status RetryUntil(Deadline deadline, Attempt attempt) {
    absl::Status status = attempt();
    for (Duration retry_delay = kMinRetryDelay; IsBreak(status); status = attempt()) {
      std::this_thread::sleep_until(std::min(ComputeDeadline(retry_delay), deadline));
      if (Deadline::clock::now() >= deadline) break;
      retry_delay = std::min(2 * retry_delay, kMaxRetryDelay);
    }
    return status;
  }

  // Makes one attempt, which resumes any exchange that an earlier deadline interrupted.
  absl::Status ExchangeSteps(Deadline deadline, bool accept_storage_errors) {
    // The stream is opened before the positions are fetched. If the server restarts after reporting
    // a position, the stream then fails, and the position is fetched again.
    if (!stream_) stream_.emplace(client_, environment_.name());
    FPD_RETURN_IF_ERROR(ReceiveResponse(deadline, accept_storage_errors));
    for (auto& [name, buffer] : buffers_) {
      if (!buffer.is_position_unknown()) continue;
      FPD_RETURN_IF_ERROR(FetchPosition(name, buffer, deadline));
    }
    while (BuildRequest()) {
      stream_->SendRequest(request_);
      FPD_RETURN_IF_ERROR(ReceiveResponse(deadline, accept_storage_errors));
    }
    return absl::OkStatus();
  }

  bool BuildRequest() {
    request_.clear_steps();
    std::size_t byte_count = 0;
    for (auto& [name, buffer] : buffers_) {
      while (request_.steps_size() < kMaxStepsPerMessage && byte_count < kTargetMessageBytes) {
        const v1::Step* step = buffer.TakeUnsentStep();
        if (step == nullptr) break;
        byte_count += step->ByteSizeLong();
        *request_.add_steps() = *step;
        in_flight_buffers_.push_back(&buffer);
      }
    }
    return !in_flight_buffers_.empty();
  }

  absl::Status ReceiveResponse(Deadline deadline, bool accept_storage_errors) {
    const StepStream::WaitResult result = stream_->WaitForCompletion(deadline);
    if (result == StepStream::WaitResult::kTimedOut) return MakeTimeoutError();
    if (result == StepStream::WaitResult::kEnded) {
      const absl::Status status = FinishStream();
      return status.ok() ? absl::UnavailableError("the server ended the stream") : status;
    }
    absl::Status status;
    auto& decisions = *stream_->response().mutable_decisions();
    if (!in_flight_buffers_.empty() && decisions.size() != std::ssize(in_flight_buffers_)) {
      status = absl::DataLossError("the server's response has " + std::to_string(decisions.size()) +
                                   " decisions for " + std::to_string(in_flight_buffers_.size()) +
                                   " steps");
      for (RetransmissionBuffer* buffer : in_flight_buffers_) buffer->MarkPositionUnknown();
      in_flight_buffers_.clear();
    }
    for (int i = 0; i < std::ssize(in_flight_buffers_); ++i) {
      v1::Decision& decision = decisions[i];
      latest_revision_ = std::max(latest_revision_, decision.revision());
      if (decision.error_code() == grpc::StatusCode::UNAVAILABLE) {
        in_flight_buffers_[i]->MarkPositionUnknown();
        had_storage_error_ = true;
        if (!accept_storage_errors) status = absl::UnavailableError(decision.error());
      }
      // Decisions are delivered in order, so the steps after one that needs retransmission also
      // wait.
      if (accept_storage_errors || !in_flight_buffers_[i]->is_position_unknown()) {
        in_flight_buffers_[i]->AcknowledgeStep(request_.steps(i).step(), std::move(decision));
      }
    }
    in_flight_buffers_.clear();
    return status;
  }

  absl::Status FetchPosition(const std::string& name, RetransmissionBuffer& buffer,
                             Deadline deadline) {
    v1::GetSessionRequest request;
    request.set_environment(environment_.name());
    request.set_session(name);
    const auto response = CallWithDeadline(deadline, &SessionStub::GetSession, request);
    if (IsBreak(response.status())) return response.status();
    // After any other error all steps are resent, and their refusals report the cause.
    buffer.RewindTo(response.ok() ? response->session().next_step() : 0);
    return absl::OkStatus();
  }

  // The server ends a half-closed stream with OK once its steps are on disk.
  absl::Status WaitForSync(Deadline deadline) {
    stream_->HalfClose();
    if (stream_->WaitForCompletion(deadline) != StepStream::WaitResult::kEnded) {
      DiscardStream();
      return MakeTimeoutError();
    }
    FPD_RETURN_IF_ERROR(FinishStream());
    for (auto& [name, buffer] : buffers_) buffer.MarkAllSynced();
    return absl::OkStatus();
  }

  // Fetches the limits of the latest revision. If this fails, the next step retries.
  void RefreshEnvironment(Deadline deadline) {
    v1::GetEnvironmentRequest request;
    request.set_environment(environment_.name());
    const auto response =
        CallWithDeadline(deadline, &v1::EnvironmentService::Stub::GetEnvironment, request);
    if (response.ok()) environment_ = response->environment();
  }

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> CallWithDeadline(Deadline deadline,
                                            Method<Stub, Request, Response> method,
                                            const Request& request) {
    const auto context = client_.CreateContext(environment_.name());
    context->set_deadline(ConvertToSystemClock(deadline));
    return client_.Call(method, request, *context);
  }

  absl::Status FinishStream() {
    const grpc::Status status = stream_->Finish();
    DiscardStream();
    return client_.ConvertStatus(status);
  }

  void DiscardStream() {
    stream_.reset();
    in_flight_buffers_.clear();
    for (auto& [name, buffer] : buffers_) buffer.MarkPositionUnknown();
  }

  absl::Status MakeTimeoutError() const {
    return absl::DeadlineExceededError("no response from " + client_.server() +
                                       " before the deadline");
  }

  Client client_;
  OutagePolicy policy_;
  v1::Environment environment_;
  std::vector<std::string> notices_;
  std::int64_t latest_revision_ = 0;  // The highest environment revision in any decision.
  std::map<std::string, RetransmissionBuffer> buffers_;
  absl::Status data_loss_error_;  // From sessions that were reacquired since the last flush.
  std::optional<StepStream> stream_;
  // The request that awaits its response, and the buffer of each of its steps.
  v1::StepRequest request_;
  std::vector<RetransmissionBuffer*> in_flight_buffers_;
  bool had_storage_error_ = false;
};

Batch::Batch(Client client, OutagePolicy policy)
    : sender_(std::make_unique<StepSender>(std::move(client), policy)) {}
Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

absl::StatusOr<v1::Session> Batch::Open(const v1::Spec& spec, const std::string& name) {
  return sender_->Open(spec, name);
}

absl::StatusOr<std::vector<v1::Decision>> Batch::Step(std::vector<v1::Step> steps) {
  return sender_->Step(std::move(steps));
}

absl::Status Batch::Flush(Duration timeout) { return sender_->Flush(timeout); }

absl::Status Batch::Close() {
  FPD_RETURN_IF_ERROR(Flush());
  return sender_->Close();
}

const v1::Environment& Batch::environment() const { return sender_->environment(); }

const std::vector<std::string>& Batch::notices() const { return sender_->notices(); }

}  // namespace fpd::inline client_api
