// Runs periodic maintenance tasks on background threads.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace fpd::runtime {

class PeriodicScheduler {
 public:
  using Clock = std::chrono::steady_clock;

  explicit PeriodicScheduler(int thread_count);

  // Calls `callback` repeatedly, 150 ms apart and never concurrently, until `owner` expires.
  // `owner` is kept alive during each call, so `callback` may hold a raw pointer to it.
  void ScheduleTask(std::weak_ptr<void> owner, std::function<void()> callback);

 private:
  struct PeriodicTask {
    std::weak_ptr<void> owner;
    std::function<void()> callback;
    Clock::time_point due_time;
  };

  void RunWorker(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any task_added_;
  std::list<PeriodicTask> pending_tasks_;  // Sorted by due_time. Excludes running tasks.
  std::vector<std::jthread> threads_;
};

}  // namespace fpd::runtime
