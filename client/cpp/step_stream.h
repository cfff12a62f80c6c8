// One streaming Step call. A gRPC deadline cancels the whole call, so this class polls a completion
// queue on the caller's thread instead: a wait can time out, and a later step can resume it.
#pragma once

#include <grpcpp/completion_queue.h>

#include <chrono>
#include <memory>
#include <string>

#include "fpd/client.h"

namespace fpd::inline client_api {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();

// gRPC accepts deadlines only on the system clock.
std::chrono::system_clock::time_point ConvertToSystemClock(Deadline deadline);

class StepStream {
 public:
  // Starts to connect, and retries indefinitely. Call WaitForCompletion before sending.
  StepStream(const Client& client, const std::string& environment);
  StepStream(const StepStream&) = delete;
  StepStream& operator=(const StepStream&) = delete;
  ~StepStream();

  // Each starts an asynchronous operation, which must complete before the next one starts.
  void SendRequest(const v1::StepRequest& request);
  void HalfClose();

  enum class WaitResult { kCompleted, kTimedOut, kEnded };
  WaitResult WaitForCompletion(Deadline deadline);

  v1::StepResponse& response() { return response_; }  // Valid after kCompleted.
  grpc::Status Finish();                              // Call once, after kEnded.

 private:
  grpc::CompletionQueue queue_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StepRequest, v1::StepResponse>> call_;
  v1::StepResponse response_;
  int pending_operation_count_ = 0;
  bool has_ended_ = false;
  bool is_finished_ = false;
};

}  // namespace fpd::inline client_api
