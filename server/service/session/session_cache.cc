#include "server/service/session/session_cache.h"

#include <algorithm>
#include <condition_variable>
#include <vector>

#include "proto/support/status.h"

namespace fpd::service {

Session* SessionCacheEntry::GetLoadedSession() {
  was_used_.store(true, std::memory_order_relaxed);
  return session_.get();
}

absl::StatusOr<Session*> SessionCacheEntry::FindSession() {
  if (GetLoadedSession() == nullptr || session_->HasLostWrites()) {
    session_.reset();
    FPD_ASSIGN_OR_RETURN(EnvironmentPtr environment,
                         dependencies_.catalog.FindEnvironment(environment_name_));
    if (environment->id != environment_id_) {
      return MakeNotFoundError("environment '{}' was deleted", environment_name_);
    }
    FPD_ASSIGN_OR_RETURN(session_, Session::Load(dependencies_, std::move(environment), name_));
  }
  return session_.get();
}

absl::StatusOr<Session*> SessionCacheEntry::GetSession() {
  FPD_ASSIGN_OR_RETURN(Session* const session, FindSession());
  if (session != nullptr) return session;
  return MakeNotFoundError("environment '{}' has no session '{}'", environment_name_, name_);
}

void SessionCacheEntry::SetSession(std::unique_ptr<Session> session) {
  has_ended_ = session == nullptr;
  session_ = std::move(session);
}

SessionCache::SessionCache(const SessionDependencies& dependencies, const Options& options)
    : dependencies_(dependencies),
      options_(options),
      eviction_thread_([this](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any stop_condition;
        while (!stop_condition.wait_for(lock, stop, std::chrono::seconds(1),
                                        [&] { return stop.stop_requested(); })) {
          EvictSessions();
          EraseEmptyEntries();
        }
      }) {}

std::shared_ptr<SessionCacheEntry> SessionCache::GetEntry(const ValidatedEnvironment& environment,
                                                          const std::string& name) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<SessionCacheEntry>& entry = entries_[{environment.id, name}];
  if (!entry) entry = std::make_shared<SessionCacheEntry>(dependencies_, environment, name);
  return entry;
}

std::optional<std::string> SessionCache::FindOtherConnectedSession(
    const ValidatedEnvironment& environment, const std::string& excluded_name) {
  const std::scoped_lock lock(mutex_);
  const auto end = entries_.lower_bound({environment.id + 1, ""});
  for (auto position = entries_.lower_bound({environment.id, ""}); position != end; ++position) {
    const std::shared_ptr<SessionCacheEntry>& entry = position->second;
    if (entry.use_count() > 1 && entry->name_ != excluded_name && !entry->has_ended_) {
      return entry->name_;
    }
  }
  return std::nullopt;
}

absl::Status SessionCache::CheckEphemeralCapacity() const {
  if (ephemeral_count_ < options_.max_loaded_count) return absl::OkStatus();
  return MakeResourceExhaustedError("there are {} scratch sessions already; close some",
                                    options_.max_loaded_count);
}

void SessionCache::EvictSessions() {
  struct Candidate {
    SessionCacheEntry* entry;  // Stays valid, because only this thread erases entries.
    bool is_connected;
  };
  std::vector<Candidate> candidates;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [key, entry] : entries_) {
      candidates.push_back({entry.get(), entry.use_count() > 1});
    }
  }
  for (const auto [entry, is_connected] : candidates) {
    entry->idle_sweep_count_ = entry->was_used_.exchange(false) ? 0 : entry->idle_sweep_count_ + 1;
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& candidate) { return candidate.entry->idle_sweep_count_; });

  size_t loaded_count = 0;
  size_t unconnected_count = 0;
  size_t ephemeral_count = 0;
  for (const auto [entry, is_connected] : candidates) {
    // An entry that is locked is in use, and counts as loaded.
    const std::unique_lock lock(entry->mutex_, std::try_to_lock);
    if (lock && !entry->session_) continue;
    const bool is_idle = entry->idle_sweep_count_ >= options_.idle_timeout.count();
    const bool is_over_capacity =
        loaded_count >= options_.max_loaded_count ||
        (!is_connected && unconnected_count >= options_.max_unconnected_count);
    const bool is_ephemeral = lock && entry->session_->is_ephemeral();
    if (lock && (is_ephemeral ? is_idle && !is_connected : is_idle || is_over_capacity)) {
      entry->session_.reset();
      continue;
    }
    ++loaded_count;
    unconnected_count += is_connected || is_ephemeral ? 0 : 1;
    ephemeral_count += is_ephemeral ? 1 : 0;
  }
  loaded_count_ = loaded_count;
  ephemeral_count_ = ephemeral_count;
}

void SessionCache::EraseEmptyEntries() {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [](const auto& key_and_entry) {
    const std::shared_ptr<SessionCacheEntry>& entry = key_and_entry.second;
    if (entry.use_count() > 1) return false;
    const std::scoped_lock entry_lock(entry->mutex_);
    return !entry->session_;
  });
}

}  // namespace fpd::service
