// A small cache of shared objects, which expire a minute after their last user releases them.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace fpd::service {

// Thread-safe.
template <typename Value>
class ExpiringCache {
 public:
  // Returns the first value that satisfies `matches`, or else inserts the result of `create`. Both
  // run under the cache's lock, and must be fast.
  template <typename Predicate, typename Factory>
  std::shared_ptr<Value> FindOrCreate(const Predicate& matches, const Factory& create) {
    const std::scoped_lock lock(mutex_);
    for (Entry& entry : entries_) {
      if (!matches(*entry.value)) continue;
      entry.last_use_time = Clock::now();
      return entry.value;
    }
    return entries_.emplace_back(Entry{create(), Clock::now()}).value;
  }

  // Returns the values that have an owner besides the cache.
  std::vector<std::shared_ptr<Value>> GetValuesInUse() {
    std::vector<std::shared_ptr<Value>> values;
    const std::scoped_lock lock(mutex_);
    for (const Entry& entry : entries_) {
      if (entry.value.use_count() > 1) values.push_back(entry.value);
    }
    return values;
  }

  // Call it periodically: it also records which values are in use.
  void EvictExpired() {
    std::vector<std::shared_ptr<Value>> expired;  // Destroyed after the lock is released.
    const std::scoped_lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    for (Entry& entry : entries_) {
      if (entry.value.use_count() > 1) entry.last_use_time = now;
      if (now - entry.last_use_time > kTimeToLive) expired.push_back(std::move(entry.value));
    }
    std::erase_if(entries_, [](const Entry& entry) { return entry.value == nullptr; });
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::minutes kTimeToLive{1};

  struct Entry {
    std::shared_ptr<Value> value;
    Clock::time_point last_use_time;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace fpd::service
