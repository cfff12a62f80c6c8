#include "server/common/runtime/periodic_scheduler.h"

#include <utility>

namespace fpd::runtime {
namespace {

constexpr std::chrono::milliseconds kTaskPeriod{150};

}  // namespace

PeriodicScheduler::PeriodicScheduler(int thread_count) {
  for (int i = 0; i < thread_count; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { RunWorker(stop); });
  }
}

void PeriodicScheduler::ScheduleTask(std::weak_ptr<void> owner, std::function<void()> callback) {
  const std::lock_guard lock(mutex_);
  pending_tasks_.push_back({std::move(owner), std::move(callback), Clock::now() + kTaskPeriod});
  task_added_.notify_all();
}

void PeriodicScheduler::RunWorker(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (task_added_.wait(lock, stop, [&] { return !pending_tasks_.empty(); }) &&
         !stop.stop_requested()) {
    if (const Clock::time_point due_time = pending_tasks_.front().due_time;
        due_time > Clock::now()) {
      task_added_.wait_until(lock, stop, due_time, [] { return false; });
      continue;
    }
    PeriodicTask task = std::move(pending_tasks_.front());
    pending_tasks_.pop_front();
    lock.unlock();
    if (const std::shared_ptr<void> locked_owner = task.owner.lock()) {
      task.callback();
      ScheduleTask(std::move(task.owner), std::move(task.callback));
    }
    lock.lock();
  }
}

}  // namespace fpd::runtime
