// Limits the number of concurrent calls of one kind, in total and per connection. A step stream
// holds memory while it is open, and any other call holds a gRPC thread, so no kind of call and no
// connection may exhaust either.
#pragma once

#include <grpcpp/server_context.h>

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "proto/support/status.h"

namespace fpd::rpc {

class ConcurrencyLimiter {
 public:
  // RAII handle: the permit is released when the last copy is destroyed.
  using Permit = std::shared_ptr<void>;

  struct Limits {
    const char* description;  // Plural noun for error messages.
    int max_total;
    int max_per_connection;
  };

  explicit ConcurrencyLimiter(const Limits& limits) : limits_(limits) {}

  // Returns UNAVAILABLE, which clients retry, if a limit is reached.
  absl::StatusOr<Permit> AcquirePermit(const grpc::ServerContextBase& context);

 private:
  const Limits limits_;
  std::mutex mutex_;
  int active_count_ = 0;
  std::map<std::string, int> active_count_by_peer_;
};

// Watchers of ideals and transfers also count toward kCallLimits.
inline constexpr ConcurrencyLimiter::Limits kStepStreamLimits{"step streams", 20'000, 5'000};
inline constexpr ConcurrencyLimiter::Limits kCallLimits{"calls", 1536, 384};
inline constexpr ConcurrencyLimiter::Limits kWatcherLimits{"watchers", 256, 256};
inline constexpr ConcurrencyLimiter::Limits kTransferLimits{
    "imports, exports, backups and restores", 256, 32};
inline constexpr ConcurrencyLimiter::Limits kReflectionLimits{"reflection streams", 64, 8};

}  // namespace fpd::rpc
