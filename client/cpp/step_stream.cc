#include "client/cpp/step_stream.h"

namespace fpd::inline client_api {

std::chrono::system_clock::time_point ConvertToSystemClock(Deadline deadline) {
  using SystemClock = std::chrono::system_clock;
  if (deadline == kNoDeadline) return SystemClock::time_point::max();
  return SystemClock::now() +
         std::chrono::duration_cast<SystemClock::duration>(deadline - Deadline::clock::now());
}

StepStream::StepStream(const Client& client, const std::string& environment)
    : context_(client.CreateContext(environment)) {
  context_->set_wait_for_ready(true);
  call_ = client.CreateStub<v1::SessionService::Stub>().AsyncStep(context_.get(), &queue_, this);
  pending_operation_count_ = 1;
}

StepStream::~StepStream() {
  if (!is_finished_) {
    context_->TryCancel();
    WaitForCompletion(kNoDeadline);
    Finish();
  }
  queue_.Shutdown();
}

void StepStream::SendRequest(const v1::StepRequest& request) {
  call_->Write(request, this);
  call_->Read(&response_, this);
  pending_operation_count_ = 2;
}

void StepStream::HalfClose() {
  call_->WritesDone(this);
  call_->Read(&response_, this);  // Fails when the server has ended the call.
  pending_operation_count_ = 2;
}

StepStream::WaitResult StepStream::WaitForCompletion(Deadline deadline) {
  for (; pending_operation_count_ > 0; --pending_operation_count_) {
    void* tag = nullptr;
    bool ok = false;
    if (queue_.AsyncNext(&tag, &ok, ConvertToSystemClock(deadline)) !=
        grpc::CompletionQueue::GOT_EVENT) {
      return WaitResult::kTimedOut;
    }
    has_ended_ |= !ok;
  }
  return has_ended_ ? WaitResult::kEnded : WaitResult::kCompleted;
}

grpc::Status StepStream::Finish() {
  grpc::Status status;
  call_->Finish(&status, this);
  pending_operation_count_ = 1;
  WaitForCompletion(kNoDeadline);
  is_finished_ = true;
  return status;
}

}  // namespace fpd::inline client_api
