// Caches an expensive function of a history, and recomputes it as the history changes.
#pragma once

#include <atomic>
#include <chrono>
#include <compare>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace fpd::service {

// Identifies the state of a TransitionIndex. The default precedes every actual state.
struct HistoryVersion {
  int64_t generation = -1;
  int64_t transition_count = 0;

  auto operator<=>(const HistoryVersion&) const = default;
};

enum class RefreshMode : uint8_t {
  // A caller is waiting, so a value is reused until the history has grown by 5%.
  kForeground,
  // Any growth triggers a recomputation, with a duty cycle of at most 1/10, or 1/3 once the
  // history has grown by 5%.
  kBackground,
};

// Thread-safe.
template <typename Value>
class CachedComputation {
 public:
  // These never wait for a computation. The value is null until the first one has finished.
  std::shared_ptr<const Value> value() const { return entry_.load()->value; }
  HistoryVersion version() const { return entry_.load()->version; }

  bool IsRefreshDue(const HistoryVersion& current, RefreshMode mode) const {
    const std::shared_ptr<const Entry> entry = entry_.load();
    const HistoryVersion& cached = entry->version;
    if (current <= cached) return false;
    if (current.generation != cached.generation) return true;
    const bool is_large_growth =
        20 * (current.transition_count - cached.transition_count) > cached.transition_count;
    if (mode == RefreshMode::kForeground) return is_large_growth;
    return Clock::now() - entry->start_time > (is_large_growth ? 3 : 10) * entry->duration;
  }

  template <typename Function>
  void RefreshIfDue(const HistoryVersion& current, RefreshMode mode, const Function& compute) {
    if (!IsRefreshDue(current, mode)) return;
    const std::scoped_lock lock(compute_mutex_);
    if (!IsRefreshDue(current, mode)) return;
    const Clock::time_point start_time = Clock::now();
    std::shared_ptr<const Value> result = compute();
    entry_ = std::make_shared<const Entry>(
        Entry{std::move(result), current, start_time, Clock::now() - start_time});
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Entry {
    std::shared_ptr<const Value> value;
    HistoryVersion version;
    Clock::time_point start_time;
    Clock::duration duration{};
  };

  std::mutex compute_mutex_;
  std::atomic<std::shared_ptr<const Entry>> entry_{std::make_shared<const Entry>()};
};

}  // namespace fpd::service
