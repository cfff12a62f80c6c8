#include "server/transport/grpc/concurrency_limiter.h"

namespace fpd::rpc {

absl::StatusOr<ConcurrencyLimiter::Permit> ConcurrencyLimiter::AcquirePermit(
    const grpc::ServerContextBase& context) {
  const std::string peer = context.peer();
  const std::scoped_lock lock(mutex_);
  if (active_count_ >= limits_.max_total) {
    return MakeUnavailableError("{} {} are already in progress", active_count_,
                                limits_.description);
  }
  const auto peer_entry = active_count_by_peer_.try_emplace(peer).first;
  if (peer_entry->second >= limits_.max_per_connection) {
    return MakeUnavailableError("{} {} are already in progress on this connection",
                                peer_entry->second, limits_.description);
  }
  ++active_count_;
  ++peer_entry->second;
  return Permit(nullptr, [this, peer_entry](void*) {
    const std::scoped_lock release_lock(mutex_);
    --active_count_;
    if (--peer_entry->second == 0) active_count_by_peer_.erase(peer_entry);
  });
}

}  // namespace fpd::rpc
