#include "storage/engine/writer.h"

#include <algorithm>
#include <future>
#include <iterator>
#include <memory>
#include <utility>

#include "proto/support/status.h"
#include "storage/format/journal_record.h"

namespace fpd::storage {
namespace {

using Clock = std::chrono::steady_clock;

// Writes without a commit request are committed periodically, so they need not wake the writer
// until the queue reaches kWakeupBytes.
constexpr auto kCommitInterval = std::chrono::milliseconds(40);
constexpr size_t kWakeupBytes = 512 << 10;
constexpr auto kHealthCheckInterval = std::chrono::milliseconds(200);

constexpr size_t kSliceBytes = 128 << 10;
constexpr size_t kIdleSliceBytes = 3 << 20;
constexpr auto kThrottleDelay = std::chrono::milliseconds(2);
// For this long after a step's commit, another step is considered imminent.
constexpr auto kFastLoopPeriod = std::chrono::milliseconds(15);
// Sessions are considered inactive once no step has been committed for this long.
constexpr auto kIdleTimeout = std::chrono::seconds(5);

// The WAL sizes that trigger a checkpoint. Steps rewrite the same few pages, so a long WAL of steps
// is checkpointed quickly. Slices write distinct pages, which are checkpointed before there are
// enough of them to delay a step.
constexpr int kCheckpointPages = 1000;
constexpr int kCheckpointPagesAfterSlice = 24;

}  // namespace

void Writer::Batch::Clear() {
  records.clear();
  if (records.capacity() > 4 * kWakeupBytes) records.shrink_to_fit();
  writes.clear();
  write_bytes = 0;
  jobs.clear();
  callbacks.clear();
}

Writer::Writer(Database& database, Journal& journal, GarbageCollector& garbage_collector,
               std::function<void(double)> on_commit)
    : database_(database),
      journal_(journal),
      garbage_collector_(garbage_collector),
      on_commit_(std::move(on_commit)),
      thread_([this] { RunLoop(); }) {}

Writer::~Writer() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wakeup_.notify_one();
  thread_.join();
  // This only saves space: if compaction fails, the steps remain in the journal.
  while (journal_.NeedsCompaction(Journal::Compaction::kFull) &&
         journal_.Compact(database_, Journal::kMaxBytes, Journal::Compaction::kFull).ok()) {
  }
  database_.Execute("PRAGMA incremental_vacuum(8192)");
}

absl::Status Writer::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

absl::Status Writer::CheckAdmission(uint64_t generation) const {
  if (!health_.ok()) return health_;
  if (generation != generation_) {
    return MakeUnavailableError("a commit failed, and earlier steps were discarded");
  }
  if (queued_.byte_count() > kMaxQueuedBytes) {
    return MakeResourceExhaustedError(
        "the write queue exceeds {} MiB: steps arrive faster than the disk stores them",
        kMaxQueuedBytes >> 20);
  }
  return absl::OkStatus();
}

SequenceNumber Writer::AssignSequenceAndUnlock(std::unique_lock<std::mutex>& lock) {
  const SequenceNumber sequence = ++last_sequence_;
  const bool needs_wakeup = queued_.byte_count() >= kWakeupBytes;
  lock.unlock();
  if (needs_wakeup) wakeup_.notify_one();
  return sequence;
}

absl::StatusOr<SequenceNumber> Writer::AppendStep(uint64_t generation, SourceId session,
                                                  const StepRecord& record) {
  std::unique_lock lock(mutex_);
  FPD_RETURN_IF_ERROR(CheckAdmission(generation));
  PutRecord(session, record, queued_.records);
  return AssignSequenceAndUnlock(lock);
}

absl::StatusOr<SequenceNumber> Writer::EnqueueWrite(uint64_t generation, size_t byte_count,
                                                    std::function<void(Database&)> write) {
  std::unique_lock lock(mutex_);
  FPD_RETURN_IF_ERROR(CheckAdmission(generation));
  queued_.writes.push_back(std::move(write));
  queued_.write_bytes += byte_count;
  return AssignSequenceAndUnlock(lock);
}

void Writer::RequestCommit(uint64_t generation, SequenceNumber sequence, bool may_block,
                           Callback callback) {
  std::unique_lock lock(mutex_);
  if (generation != generation_ || sequence <= durable_sequence_) {
    absl::Status status = generation == generation_ ? absl::OkStatus() : CheckAdmission(generation);
    lock.unlock();
    callback(std::move(status));
  } else if (sequence <= batch_sequence_) {
    late_callbacks_.push_back(std::move(callback));
  } else {
    const bool is_idle = !is_busy_ && !IsCommitRequired() && !HasBackgroundWork() &&
                         database_.pending_wal_page_count() < kCheckpointPages;
    queued_.callbacks.push_back(std::move(callback));
    if (may_block && is_idle) return CommitOnCallingThread(lock);
    lock.unlock();
    wakeup_.notify_one();
  }
}

void Writer::StartBatch() {
  std::swap(batch_, queued_);
  batch_sequence_ = last_sequence_;
}

void Writer::CommitOnCallingThread(std::unique_lock<std::mutex>& lock) {
  is_busy_ = true;
  StartBatch();
  lock.unlock();
  CompleteBatch(CommitBatch());
  lock.lock();
  is_busy_ = false;
  if (IsCommitRequired() || !slices_.empty()) wakeup_.notify_one();
}

absl::Status Writer::RunJob(const Job& job) { return SubmitAndWait(job, Priority::kForeground); }

absl::Status Writer::RunSlice(const Job& job) {
  absl::Status status = SubmitAndWait(job, Priority::kBackground);
  ThrottleBackgroundWork();
  return status;
}

bool Writer::HasRecentSteps() const {
  return Clock::now() < last_step_commit_time_.load() + kIdleTimeout;
}

size_t Writer::GetSliceBytes() const { return HasRecentSteps() ? kSliceBytes : kIdleSliceBytes; }

void Writer::ThrottleBackgroundWork() const {
  if (HasRecentSteps()) std::this_thread::sleep_for(kThrottleDelay);
}

absl::Status Writer::SubmitAndWait(const Job& job, Priority priority) {
  const auto promise = std::make_shared<std::promise<absl::Status>>();
  std::future<absl::Status> future = promise->get_future();
  PendingJob pending{&job,
                     [promise](absl::Status status) { promise->set_value(std::move(status)); }};
  if (const std::lock_guard lock(mutex_); priority == Priority::kBackground) {
    slices_.push_back(std::move(pending));
  } else {
    queued_.jobs.push_back(std::move(pending));
  }
  wakeup_.notify_one();
  return future.get();
}

bool Writer::IsCommitRequired() const {
  return is_stopping_ || !queued_.callbacks.empty() || !queued_.jobs.empty() ||
         queued_.byte_count() >= kWakeupBytes;
}

bool Writer::HasBackgroundWork() const {
  return !slices_.empty() ||
         (health_.ok() && (journal_.NeedsCompaction(Journal::Compaction::kIncremental) ||
                           !garbage_collector_.IsIdle()));
}

void Writer::RunLoop() {
  Clock::time_point next_commit_time = Clock::now();
  Clock::time_point next_health_check_time = next_commit_time;
  std::unique_lock lock(mutex_);
  for (bool is_last_iteration = false; !is_last_iteration;) {
    // While a fast control loop is running, background work does not wake the thread. It then runs
    // directly after a commit, when the time until the next step is longest.
    const Clock::time_point fast_loop_deadline = last_step_commit_time_.load() + kFastLoopPeriod;
    const bool is_step_imminent = Clock::now() < fast_loop_deadline;
    const Clock::time_point wakeup_time =
        is_step_imminent ? std::min(next_commit_time, fast_loop_deadline) : next_commit_time;
    wakeup_.wait_until(lock, wakeup_time, [&] {
      return !is_busy_ && (IsCommitRequired() || (!is_step_imminent && HasBackgroundWork()));
    });
    const Clock::time_point now = Clock::now();
    if (std::exchange(is_busy_, true)) {
      next_commit_time = now + kThrottleDelay;
      continue;
    }
    is_last_iteration = is_stopping_;
    const bool is_healthy = health_.ok();
    const bool is_commit_due = IsCommitRequired() || now >= next_commit_time;
    if (is_commit_due) {
      StartBatch();
      next_commit_time = now + kCommitInterval;
    }
    lock.unlock();

    const size_t batch_bytes = batch_.byte_count();
    if (is_commit_due) CompleteBatch(CommitBatch());
    RunBackgroundWork(batch_bytes);
    if (!is_healthy && now >= next_health_check_time) {
      RunHealthCheck();
      next_health_check_time = now + kHealthCheckInterval;
    }
    lock.lock();
    is_busy_ = false;
  }
}

absl::Status Writer::CommitBatch() {
  if (batch_.empty()) return absl::OkStatus();
  const Clock::time_point start_time = Clock::now();
  FPD_RETURN_IF_ERROR(database_.RunTransaction([&] {
    for (const auto& write : batch_.writes) write(database_);
    for (PendingJob& pending : batch_.jobs) {
      database_.Execute("SAVEPOINT job");
      pending.result = (*pending.job)(database_);
      if (!pending.result.ok()) database_.Execute("ROLLBACK TO job");
      database_.Execute("RELEASE job");
    }
    journal_.WriteRecords(database_, batch_.records);
    return absl::OkStatus();
  }));
  journal_.PublishRecords(batch_.records);
  if (!batch_.records.empty()) last_step_commit_time_ = start_time;
  if (on_commit_) on_commit_(std::chrono::duration<double>(Clock::now() - start_time).count());
  return absl::OkStatus();
}

// Runs the callbacks. After a failure it also fails the writes that were queued during the commit.
void Writer::CompleteBatch(const absl::Status& status) {
  Batch discarded;
  {
    const std::lock_guard lock(mutex_);
    if (status.ok()) {
      durable_sequence_ = batch_sequence_;
    } else {
      health_ = status;
      ++generation_;
      std::swap(discarded, queued_);
    }
    std::ranges::move(late_callbacks_, std::back_inserter(batch_.callbacks));
    late_callbacks_.clear();
  }
  for (Batch* batch : {&batch_, &discarded}) {
    for (const Callback& callback : batch->callbacks) callback(status);
    for (const PendingJob& pending : batch->jobs) {
      pending.callback(status.ok() ? pending.result : status);
    }
    batch->Clear();
  }
}

void Writer::RunBackgroundWork(size_t committed_bytes) {
  std::unique_lock lock(mutex_);
  const bool is_healthy = health_.ok();
  PendingJob slice{};
  if (!slices_.empty()) {
    slice = std::move(slices_.front());
    slices_.pop_front();
  }
  lock.unlock();

  int page_threshold = kCheckpointPages;
  if (is_healthy && journal_.NeedsCompaction(Journal::Compaction::kIncremental)) {
    // Compaction must process more bytes than steps add, or the journal would grow without bound.
    const size_t budget_factor = journal_.HasCompactionBacklog() ? 32 : 2;
    const size_t budget_bytes = std::max(kSliceBytes, budget_factor * committed_bytes);
    RecordFailure(journal_.Compact(database_, budget_bytes, Journal::Compaction::kIncremental));
  }
  if (slice.job != nullptr) {
    absl::Status status = database_.RunTransaction([&] { return (*slice.job)(database_); });
    if (absl::IsUnavailable(status)) RecordFailure(status);
    slice.callback(std::move(status));
    page_threshold = kCheckpointPagesAfterSlice;
  } else if (is_healthy && !garbage_collector_.IsIdle()) {
    RecordFailure(garbage_collector_.CollectSlice(database_));
    page_threshold = kCheckpointPagesAfterSlice;
  }
  if (is_healthy) CheckpointIfDue(page_threshold);
}

// A waiting step has priority over the checkpoint, which is deferred at most once so that it cannot
// be starved.
void Writer::CheckpointIfDue(int page_threshold) {
  if (database_.pending_wal_page_count() < page_threshold && !is_checkpoint_deferred_) return;
  std::unique_lock lock(mutex_);
  const bool is_step_waiting = !queued_.callbacks.empty();
  lock.unlock();
  if (is_step_waiting && !std::exchange(is_checkpoint_deferred_, true)) return;
  is_checkpoint_deferred_ = false;
  RecordFailure(database_.CheckpointWal());
}

// Writes a whole slice of padding, because a disk with space for only one step has not recovered.
void Writer::RunHealthCheck() {
  database_.CheckpointWal().IgnoreError();  // This lets SQLite reuse the WAL from its start.
  database_.Execute("INSERT INTO probe VALUES (zeroblob(?))", kSliceBytes);
  database_.Execute("DELETE FROM probe");
  absl::Status status = database_.TakeStatus();
  if (status.ok()) status = database_.CheckpointWal();
  const std::lock_guard lock(mutex_);
  health_ = std::move(status);
}

void Writer::RecordFailure(const absl::Status& status) {
  if (status.ok()) return;
  const std::lock_guard lock(mutex_);
  health_ = status;
}

}  // namespace fpd::storage
