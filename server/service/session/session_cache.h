// Keeps the sessions that are in use in memory, and evicts the others.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "server/service/session/session.h"

namespace fpd::service {

// The unique entry for a session name. The session need not be loaded, or even exist.
class SessionCacheEntry {
 public:
  SessionCacheEntry(const SessionDependencies& dependencies,
                    const ValidatedEnvironment& environment, std::string name)
      : dependencies_(dependencies),
        environment_id_(environment.id),
        environment_name_(environment.message.name()),
        name_(std::move(name)) {}

  // The other methods, and the session's, require this mutex.
  std::mutex& mutex() { return mutex_; }

  // Returns null if the session is not in memory.
  Session* GetLoadedSession();
  // Loads the session if necessary. Returns null if it does not exist.
  absl::StatusOr<Session*> FindSession();
  // Like FindSession, but returns NOT_FOUND instead of null.
  absl::StatusOr<Session*> GetSession();
  // Null marks the session as closed or deleted.
  void SetSession(std::unique_ptr<Session> session);

 private:
  friend class SessionCache;

  const SessionDependencies dependencies_;
  const int64_t environment_id_;
  const std::string environment_name_;
  const std::string name_;
  std::mutex mutex_;
  std::unique_ptr<Session> session_;
  std::atomic<bool> has_ended_ = false;  // The session was closed or deleted.
  std::atomic<bool> was_used_ = false;   // Since the last sweep.
  int idle_sweep_count_ = 0;             // Accessed only by the eviction thread.
};

// Thread-safe. A background thread sweeps the entries once per second.
class SessionCache {
 public:
  struct Options {
    std::chrono::seconds idle_timeout{300};
    // Above either limit, the least recently used sessions are evicted before their timeout.
    size_t max_loaded_count = 20'000;
    size_t max_unconnected_count = 1'000;
  };

  SessionCache(const SessionDependencies& dependencies, const Options& options);

  // Creates the entry if necessary. Its session counts as connected while the result is held.
  std::shared_ptr<SessionCacheEntry> GetEntry(const ValidatedEnvironment& environment,
                                              const std::string& name);

  // Returns the name of a connected session of `environment` other than `excluded_name`.
  std::optional<std::string> FindOtherConnectedSession(const ValidatedEnvironment& environment,
                                                       const std::string& excluded_name);

  // As of the last sweep.
  size_t loaded_count() const { return loaded_count_; }
  // Ephemeral sessions cannot be evicted to the store, so their number is limited instead.
  absl::Status CheckEphemeralCapacity() const;

 private:
  void EvictSessions();
  void EraseEmptyEntries();

  const SessionDependencies dependencies_;
  const Options options_;
  std::mutex mutex_;
  // By environment id and session name.
  std::map<std::pair<int64_t, std::string>, std::shared_ptr<SessionCacheEntry>> entries_;
  std::atomic<size_t> loaded_count_ = 0;
  std::atomic<size_t> ephemeral_count_ = 0;
  std::jthread eviction_thread_;
};

}  // namespace fpd::service
