#include "storage/engine/environments.h"

#include "proto/support/status.h"

namespace fpd::storage {

std::vector<StoredEnvironment> ReadEnvironments(Database& database) {
  std::vector<StoredEnvironment> environments;
  for (Cursor row =
           database.Query("SELECT id, message FROM environments WHERE name NOT NULL ORDER BY name");
       row.Next();) {
    environments.push_back(
        {row.GetInteger(0), ParseColumn<v1::Environment>(database, row.GetBytes(1))});
  }
  return environments;
}

std::optional<EnvironmentId> FindEnvironmentId(Database& database, const std::string& name) {
  return database.QueryInteger("SELECT id FROM environments WHERE name = ?", name);
}

absl::Status CheckEnvironmentExists(Database& database, EnvironmentId environment) {
  return database.QueryInteger("SELECT 1 FROM environments WHERE id = ? AND name NOT NULL",
                               environment)
             ? absl::OkStatus()
             : MakeNotFoundError("the environment has been deleted");
}

}  // namespace fpd::storage
