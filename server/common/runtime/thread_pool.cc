#include "server/common/runtime/thread_pool.h"

namespace fpd::runtime {

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    for (std::condition_variable* wakeup : idle_workers_) wakeup->notify_one();
  }
  threads_.clear();
}

void ThreadPool::SubmitJob(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  if (!idle_workers_.empty()) {
    idle_workers_.back()->notify_one();
    idle_workers_.pop_back();
  } else if (!is_stopping_ && threads_.size() < max_thread_count_) {
    threads_.emplace_back([this] { RunWorker(); });
  }
}

void ThreadPool::RunWorker() {
  std::condition_variable wakeup;
  std::unique_lock lock(mutex_);
  while (!is_stopping_ || !jobs_.empty()) {
    if (jobs_.empty()) {
      idle_workers_.push_back(&wakeup);
      wakeup.wait(lock);
      std::erase(idle_workers_, &wakeup);
      continue;
    }
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
}

}  // namespace fpd::runtime
