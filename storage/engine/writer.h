// The single writer, with group commit.
//
// Each iteration of the writer thread commits all queued writes and runs their callbacks. Only then
// does it run one slice: a bounded part of background work such as compaction, an import or garbage
// collection. A step therefore waits for at most one slice. While the thread is idle, a caller may
// acquire exclusive write access and commit on its own thread.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "storage/engine/garbage_collector.h"
#include "storage/engine/journal.h"
#include "storage/format/ids.h"
#include "storage/format/step_record.h"
#include "storage/sqlite/database.h"

namespace fpd::storage {

class Writer {
 public:
  // Runs in a transaction, with exclusive write access. If it fails, its changes are rolled back.
  using Job = std::function<absl::Status(Database&)>;
  using Callback = std::function<void(absl::Status)>;

  // The fixed cost of inserting one row, as an equivalent number of bytes of a slice.
  static constexpr size_t kRowOverheadBytes = 512;
  static constexpr size_t kMaxQueuedBytes = 64 << 20;

  Writer(Database& database, Journal& journal, GarbageCollector& garbage_collector,
         std::function<void(double)> on_commit);
  // Commits the queued writes and compacts the journal.
  ~Writer();

  // storage/store.h documents these five methods.
  uint64_t generation() const { return generation_; }
  SequenceNumber durable_sequence() const { return durable_sequence_; }
  absl::Status health() const;
  absl::StatusOr<SequenceNumber> AppendStep(uint64_t generation, SourceId session,
                                            const StepRecord& record);
  void RequestCommit(uint64_t generation, SequenceNumber sequence, bool may_block,
                     Callback callback);

  // Enqueues `write`, which holds `byte_count` bytes of memory, in order with the steps.
  absl::StatusOr<SequenceNumber> EnqueueWrite(uint64_t generation, size_t byte_count,
                                              std::function<void(Database&)> write);
  // Runs a short job in the same commit as the queued writes, and blocks until that is durable.
  absl::Status RunJob(const Job& job);
  // Runs one slice of background work, and blocks until it is durable. A slice has lower priority
  // than steps and has its own transaction, so its failure does not roll back any step.
  absl::Status RunSlice(const Job& job);
  // Returns the target size of a slice: small while sessions are active, to bound their latency,
  // and otherwise large, to reduce the number of syncs.
  size_t GetSliceBytes() const;
  // Background work calls this between its parts. It sleeps while sessions are active, which leaves
  // most of the CPU and disk time to them.
  void ThrottleBackgroundWork() const;

 private:
  enum class Priority { kForeground, kBackground };

  struct PendingJob {
    const Job* job;
    Callback callback;
    absl::Status result;
  };

  // The writes of one commit.
  struct Batch {
    std::string records;
    std::vector<std::function<void(Database&)>> writes;
    size_t write_bytes = 0;
    std::vector<PendingJob> jobs;
    std::vector<Callback> callbacks;

    size_t byte_count() const { return records.size() + write_bytes; }
    bool empty() const { return records.empty() && writes.empty() && jobs.empty(); }
    void Clear();
  };

  bool HasRecentSteps() const;
  absl::Status SubmitAndWait(const Job& job, Priority priority);
  void RunLoop();

  // These require `mutex_`.
  absl::Status CheckAdmission(uint64_t generation) const;
  SequenceNumber AssignSequenceAndUnlock(std::unique_lock<std::mutex>& lock);
  void StartBatch();
  void CommitOnCallingThread(std::unique_lock<std::mutex>& lock);
  bool IsCommitRequired() const;
  bool HasBackgroundWork() const;

  // These require exclusive write access, and `mutex_` must not be held.
  absl::Status CommitBatch();
  void CompleteBatch(const absl::Status& status);
  void RunBackgroundWork(size_t committed_bytes);
  void CheckpointIfDue(int page_threshold);
  void RunHealthCheck();
  void RecordFailure(const absl::Status& status);

  Database& database_;
  Journal& journal_;
  GarbageCollector& garbage_collector_;
  const std::function<void(double)> on_commit_;

  mutable std::mutex mutex_;
  std::condition_variable wakeup_;
  Batch queued_;
  std::deque<PendingJob> slices_;
  SequenceNumber last_sequence_ = 0;
  SequenceNumber batch_sequence_ = 0;     // Writes up to this one are durable or in `batch_`.
  std::vector<Callback> late_callbacks_;  // Registered while `batch_` was being committed.
  absl::Status health_;
  bool is_busy_ = false;  // A thread has exclusive write access to the database and the journal.
  bool is_stopping_ = false;
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<SequenceNumber> durable_sequence_ = 0;
  std::atomic<std::chrono::steady_clock::time_point> last_step_commit_time_;

  // Only the thread with exclusive write access uses these two.
  Batch batch_;
  bool is_checkpoint_deferred_ = false;

  std::thread thread_;
};

}  // namespace fpd::storage
