// The polling loop of watch calls. Each holds a gRPC thread, so their number is limited.
#pragma once

#include <grpcpp/server_context.h>

#include <chrono>

#include "proto/support/status.h"
#include "server/transport/grpc/concurrency_limiter.h"

namespace fpd::rpc {

class WatchLoop {
 public:
  // The maximum wait in one poll, which bounds the delay in detecting a cancellation.
  static constexpr std::chrono::milliseconds kPollInterval{100};

  // Calls `poll` until it fails or the client cancels the call.
  absl::Status PollUntilCancelled(const grpc::ServerContext& context, const auto& poll) {
    FPD_ASSIGN_OR_RETURN(const ConcurrencyLimiter::Permit permit, limiter_.AcquirePermit(context));
    while (!context.IsCancelled()) FPD_RETURN_IF_ERROR(poll());
    return absl::OkStatus();
  }

 private:
  ConcurrencyLimiter limiter_{kWatcherLimits};
};

}  // namespace fpd::rpc
