// Online backup and restore. A backup is a database in the store's own format, with one or all of
// its environments. Neither operation blocks the steps of running sessions.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fpd/v1/environment.pb.h"
#include "storage/store.h"

namespace fpd::storage {

// Sends a consistent snapshot in parts. An empty `environment` selects all environments. The
// snapshot is first written to the store's disk, so that a slow receiver holds no read transaction.
absl::Status SendBackup(Store& store, const std::string& environment,
                        const std::function<absl::Status(std::string_view part)>& send);

struct RestoreOptions {
  std::string environment;  // Empty selects all environments of the backup.
  // Returns the next part of the backup, or an empty string at its end.
  std::function<absl::StatusOr<std::string>()> receive;
  // Optional. Called for each environment before anything is copied; an error cancels the restore.
  std::function<absl::Status(const v1::Environment&)> check;
};

// Adds the environments atomically and returns their names. ALREADY_EXISTS if a name is in use.
absl::StatusOr<std::vector<std::string>> RestoreBackup(Store& store, const RestoreOptions& options);

}  // namespace fpd::storage
