// Validates a client's step, converts it to a stored record, and compares it with one.
#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string_view>

#include "fpd/v1/step.pb.h"
#include "server/service/spec/validated_environment.h"
#include "storage/store.h"

namespace fpd::service {

absl::Status CheckStep(const v1::Step& step, const ValidatedEnvironment& environment,
                       bool is_first_step);

// Whether `step`, at `time`, cannot be the sample that follows the one at `previous_time`.
bool HasTimeGap(const v1::Step& step, const ValidatedEnvironment& environment, double previous_time,
                double time);

// Returns the plant's time, or else the client's, or else the server's.
double GetStepTime(const v1::Step& step);

// Copies the step's number, measurements, applied action, preview and flags.
void CopyStep(const v1::Step& step, storage::StepRecord& record);

// Returns a field in which `step` differs from the stored `record` of the same number.
std::optional<std::string_view> FindConflictingField(const v1::Step& step,
                                                     const storage::StepRecord& record);

}  // namespace fpd::service
