// All persistent state of the server, in one SQLite database. docs/reference/storage.md has the
// format.
//
// Every method is thread-safe. A single writer commits all queued writes together (group commit).
// When a mutating method returns OK, its change and every write queued before it are durable; when
// it fails, it has changed nothing. I/O failures are UNAVAILABLE.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fpd/v1/environment.pb.h"
#include "fpd/v1/ideal.pb.h"
#include "fpd/v1/session.pb.h"
#include "storage/format/ids.h"
#include "storage/format/metadata.h"
#include "storage/format/step_record.h"

namespace fpd::storage {

struct Engine;

struct StoredSession {
  SourceId id = 0;
  v1::Session session;  // `next_step` is one past the last stored step.
  std::string checkpoint;
};

class Store {
 public:
  struct Options {
    std::string directory;  // Created if absent.
    std::string vfs;        // Empty for SQLite's default VFS; tests name one that injects faults.
    std::function<void(double duration_seconds)> on_commit;
  };

  // Fails if another server has locked the directory, the schema is newer or the file is corrupt.
  static absl::StatusOr<std::unique_ptr<Store>> Open(Options options);
  // Commits the queued writes.
  ~Store();

  // Environments and ideals. The caller validates them and assigns revisions and versions.

  absl::StatusOr<std::vector<StoredEnvironment>> ListEnvironments();
  // Creates or replaces the environment by name, and adds `ideal`, unless it is null, in the same
  // transaction. Revision 1 never replaces an environment: it is ABORTED instead.
  absl::StatusOr<EnvironmentId> PutEnvironment(const v1::Environment& environment,
                                               const v1::Ideal* ideal);
  // Also deletes the environment's ideals, sessions and history.
  absl::Status DeleteEnvironment(EnvironmentId environment);
  // Whether the environment has a session or an import.
  absl::StatusOr<bool> HasSources(EnvironmentId environment);
  absl::StatusOr<int64_t> CountSteps(EnvironmentId environment);

  absl::Status AddIdeal(EnvironmentId environment, const v1::Ideal& ideal);
  // Version 0 selects the latest.
  absl::StatusOr<std::optional<v1::Ideal>> FindIdeal(EnvironmentId environment,
                                                     const std::string& name, int64_t version);
  // Returns the latest version of each ideal whose name sorts after `after_name`.
  absl::StatusOr<std::vector<v1::Ideal>> ListLatestIdeals(EnvironmentId environment,
                                                          const std::string& after_name, int limit);
  absl::StatusOr<std::vector<v1::Ideal>> ListIdealVersions(EnvironmentId environment,
                                                           const std::string& name,
                                                           int64_t after_version, int limit);
  // FAILED_PRECONDITION, with the session's name, while an open session uses the ideal.
  absl::Status DeleteIdeal(EnvironmentId environment, const std::string& name);

  // Sessions.

  // ALREADY_EXISTS if a session or an import has the name; NOT_FOUND if the ideal does not exist.
  absl::StatusOr<SourceId> CreateSession(EnvironmentId environment, const v1::Session& session,
                                         std::string checkpoint);
  absl::StatusOr<std::optional<StoredSession>> FindSession(EnvironmentId environment,
                                                           const std::string& name);
  absl::StatusOr<std::vector<v1::Session>> ListSessions(EnvironmentId environment,
                                                        const std::string& after_name, int limit);
  // Returns up to `limit` durable steps with numbers of at least `first_step`, in order.
  absl::StatusOr<std::vector<StepRecord>> ReadSteps(SourceId session, int64_t first_step,
                                                    int limit);
  // Deletes a session or an import with all its steps, and discards its queued writes.
  absl::Status DeleteSource(EnvironmentId environment, const std::string& name);

  // The step path. AppendStep and SaveSession only enqueue, and never block on the disk.
  //
  // A failed commit discards the queue and increments the generation. A write for an older
  // generation is rejected, so that no session has a gap in its stored steps; the caller must then
  // reload the session. A full queue gives RESOURCE_EXHAUSTED, and a failing disk UNAVAILABLE.

  uint64_t generation() const;
  absl::StatusOr<SequenceNumber> AppendStep(uint64_t generation, SourceId session,
                                            const StepRecord& record);
  // Replaces the session's message and checkpoint, in order with its steps. Pruning retains the
  // steps from just before `session.next_step` on.
  absl::StatusOr<SequenceNumber> SaveSession(uint64_t generation, SourceId id,
                                             const v1::Session& session, std::string checkpoint);
  // The latest write that is durable. Without RequestCommit, a write is durable within 50 ms.
  SequenceNumber durable_sequence() const;
  // Requests an immediate commit of the writes up to `sequence`. `callback` runs once, on the
  // thread that commits, and must not block. With `may_block`, the calling thread commits if the
  // writer is idle, which saves a thread wakeup.
  void RequestCommit(uint64_t generation, SequenceNumber sequence, bool may_block,
                     std::function<void(absl::Status)> callback);
  // Blocks until every queued write is durable.
  absl::Status Flush();

  // The error with which writes currently fail, or OK. The writer retries until it clears.
  absl::Status health() const;

  // For history.h, import.h and backup.h, which hold the rest of the store's interface.
  Engine& engine() { return *engine_; }

 private:
  explicit Store(std::unique_ptr<Engine> engine);

  std::unique_ptr<Engine> engine_;
};

}  // namespace fpd::storage
