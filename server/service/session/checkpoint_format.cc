#include "server/service/session/checkpoint_format.h"

#include <algorithm>
#include <utility>

#include "proto/support/status.h"

namespace fpd::service {

absl::StatusOr<control::Archive> ReadArchive(const Checkpoint& checkpoint) {
  control::Archive::Entries entries;
  for (const auto& [key, entry] : checkpoint.archive()) {
    const int64_t rows = entry.rows();
    const int64_t columns = entry.columns();
    // The range checks exclude negative sizes, and an overflow of the product.
    if (!std::in_range<uint16_t>(std::min(rows, columns)) ||
        !std::in_range<int32_t>(std::max(rows, columns)) || rows * columns != entry.values_size()) {
      return MakeDataLossError("checkpoint key '{:.128}' has {} values, but size {}x{}", key,
                               entry.values_size(), rows, columns);
    }
    entries[key] = {rows, columns, {entry.values().begin(), entry.values().end()}};
  }
  return control::Archive(std::move(entries));
}

void WriteArchive(const control::Archive& archive, Checkpoint& checkpoint) {
  for (const auto& [key, entry] : archive.entries()) {
    Checkpoint::StoredMatrix& message = (*checkpoint.mutable_archive())[key];
    message.set_rows(entry.rows);
    message.set_columns(entry.columns);
    message.mutable_values()->Assign(entry.values.begin(), entry.values.end());
  }
}

absl::StatusOr<ValidatedEnvironment> ReadEnvironment(const Checkpoint& checkpoint,
                                                     int64_t environment_id) {
  const v1::Environment& initial = checkpoint.initial_environment();
  v1::Environment message =
      checkpoint.has_active_environment() ? checkpoint.active_environment() : initial;
  if (initial.has_model()) *message.mutable_model() = initial.model();
  FPD_ASSIGN_OR_RETURN(ValidatedEnvironment environment, ValidateEnvironment(message));
  environment.id = environment_id;
  return environment;
}

}  // namespace fpd::service
