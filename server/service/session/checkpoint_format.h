// Converts between the fields of a Checkpoint message and the objects that they store.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>

#include "server/control/math/archive.h"
#include "server/service/session/checkpoint.pb.h"
#include "server/service/spec/validated_environment.h"

namespace fpd::service {

// Returns an archive to restore from, or DATA_LOSS if an entry's values do not match its shape.
absl::StatusOr<control::Archive> ReadArchive(const Checkpoint& checkpoint);
void WriteArchive(const control::Archive& archive, Checkpoint& checkpoint);

// Returns the environment at the time of the checkpoint: the limits that applied then, with the
// model with which the session was created.
absl::StatusOr<ValidatedEnvironment> ReadEnvironment(const Checkpoint& checkpoint,
                                                     int64_t environment_id);

}  // namespace fpd::service
