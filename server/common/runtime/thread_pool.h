// A thread pool for jobs that would block a completion queue's thread for too long.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace fpd::runtime {

// Starts a new thread, up to `max_thread_count`, whenever all threads are busy, so a blocked job
// does not delay the others. The queue is bounded because each stream submits one job at a time.
class ThreadPool {
 public:
  explicit ThreadPool(size_t max_thread_count) : max_thread_count_(max_thread_count) {}
  // Runs the queued jobs, then joins the threads.
  ~ThreadPool();

  void SubmitJob(std::function<void()> job);

 private:
  void RunWorker();

  const size_t max_thread_count_;
  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  // LIFO: the most recently active worker has the warmest CPU cache.
  std::vector<std::condition_variable*> idle_workers_;
  bool is_stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace fpd::runtime
