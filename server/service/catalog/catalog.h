// Validates and stores environments and their ideals, and publishes them as immutable snapshots.
#pragma once

#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fpd/v1/spec.pb.h"
#include "server/common/auth/authorizer.h"
#include "server/service/spec/ideal.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

// An immutable value. Its holders detect that it was replaced or deleted with one atomic load.
template <typename Value>
struct Snapshot : Value {
  explicit Snapshot(Value value) : Value(std::move(value)) {}
  mutable std::atomic<bool> is_stale = false;
};
using EnvironmentPtr = std::shared_ptr<const Snapshot<ValidatedEnvironment>>;
using IdealPtr = std::shared_ptr<const Snapshot<ValidatedIdeal>>;

// Thread-safe. When a mutating method returns, the change is durable and the old snapshot is stale.
class Catalog {
 public:
  struct ApplyResult {
    EnvironmentPtr environment;
    IdealPtr ideal;  // Null if the spec has none.
    bool environment_changed = false;
    bool ideal_changed = false;
  };

  explicit Catalog(storage::Store& store) : store_(store) {}
  // Loads the stored environments that are not in memory yet: at startup, and after a restore.
  absl::Status LoadEnvironments();

  // Never blocks on the disk.
  absl::StatusOr<EnvironmentPtr> FindEnvironment(const std::string& name) const;
  // Returns the environments whose names sort after `after_name`, in that order.
  std::vector<EnvironmentPtr> ListEnvironments(const std::string& after_name = "") const;
  // Version 0 means the latest. Only a snapshot that was found by version 0 ever becomes stale.
  absl::StatusOr<IdealPtr> FindIdeal(const ValidatedEnvironment& environment,
                                     const std::string& name, int64_t version);
  // Returns the ideal as it was published, even if it no longer matches the environment's signals.
  absl::StatusOr<v1::Ideal> ReadStoredIdeal(const ValidatedEnvironment& environment,
                                            const std::string& name, int64_t version) const;

  // Returns what ApplySpec would, and stores nothing. A new environment's id is 0.
  absl::StatusOr<ApplyResult> DryRunApply(const v1::Spec& spec, const auth::Caller& caller);
  // Stores the environment and the ideal atomically.
  absl::StatusOr<ApplyResult> ApplySpec(const v1::Spec& spec, const auth::Caller& caller);
  // Returns ABORTED if `expected_version` is set and is not the latest version.
  absl::StatusOr<v1::Ideal> PublishIdeal(const std::string& environment_name,
                                         const v1::Ideal& ideal,
                                         std::optional<int64_t> expected_version,
                                         const auth::Caller& caller);
  absl::Status DeleteIdeal(const std::string& environment_name, const std::string& name);
  absl::Status DeleteEnvironment(const std::string& name, bool force);

  // Prevents changes to the environment's signals while the result is alive, which protects history
  // that is not stored yet. Returns ABORTED if the signals already differ from `environment`'s.
  absl::StatusOr<std::shared_ptr<void>> PinSignals(const ValidatedEnvironment& environment);

  // Blocks until `ideal` is stale or `timeout` has elapsed.
  void WaitUntilStale(const IdealPtr& ideal, std::chrono::milliseconds timeout) const;

 private:
  struct Entry {
    EnvironmentPtr environment;
    std::map<std::string, IdealPtr> latest_ideals;  // Loaded on demand.
    // Each additional owner is one result of PinSignals.
    std::shared_ptr<int> signal_pin = std::make_shared<int>();
  };

  // These require `write_mutex_`. The Prepare methods return nothing if there is no change.
  absl::StatusOr<ApplyResult> PlanApply(const v1::Spec& spec, const auth::Caller& caller);
  absl::StatusOr<std::optional<ValidatedEnvironment>> PrepareRevision(
      const v1::Environment& requested, const EnvironmentPtr& current, const auth::Caller& caller);
  absl::StatusOr<std::optional<ValidatedIdeal>> PrepareVersion(
      const ValidatedEnvironment& environment, const v1::Ideal& requested,
      std::optional<int64_t> expected_version, const auth::Caller& caller);
  absl::StatusOr<IdealPtr> LoadIdeal(const ValidatedEnvironment& environment,
                                     const std::string& name, int64_t version);
  EnvironmentPtr InstallEnvironment(ValidatedEnvironment environment);
  IdealPtr InstallIdeal(const ValidatedEnvironment& environment, ValidatedIdeal ideal);

  storage::Store& store_;
  std::mutex write_mutex_;    // Serializes changes, and is held during their commit.
  mutable std::mutex mutex_;  // Guards `entries_`, and is held briefly. A writer takes both.
  mutable std::condition_variable ideal_changed_;
  std::map<std::string, Entry> entries_;
};

}  // namespace fpd::service
