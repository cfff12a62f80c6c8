// The Step call, served from a completion queue so that an open stream holds no thread.
#pragma once

#include <grpcpp/completion_queue.h>

#include <atomic>
#include <thread>
#include <vector>

#include "server/transport/grpc/concurrency_limiter.h"
#include "server/transport/grpc/request_middleware.h"
#include "server/transport/grpc/session_service.h"

namespace fpd::rpc {

class StepStreamServer {
 public:
  // Starts serving. The gRPC server must be started before this call, and shut down before the
  // destructor.
  StepStreamServer(const RequestMiddleware& middleware, SessionService& service,
                   grpc::ServerCompletionQueue& queue, int thread_count);
  ~StepStreamServer();

  // After this call, each stream ends with UNAVAILABLE at its next request.
  void StartDraining() { is_draining_ = true; }

 private:
  class Stream;

  bool HasThreadPerStream() const;
  void ReleaseQueue();

  const RequestMiddleware middleware_;
  SessionService& service_;
  grpc::ServerCompletionQueue& queue_;
  const int thread_count_;
  ConcurrencyLimiter limiter_{kStepStreamLimits};
  std::atomic<bool> is_draining_ = false;
  std::atomic<int> queue_reference_count_ = 1;  // One for this object and one per stream.
  std::vector<std::jthread> threads_;
};

}  // namespace fpd::rpc
