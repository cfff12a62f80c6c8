// Converts the control core's results to API messages.
#pragma once

#include <absl/status/status.h>

#include "fpd/v1/spec.pb.h"
#include "fpd/v1/step.pb.h"
#include "server/control/loop/control_loop.h"
#include "server/control/loop/controller.h"
#include "server/control/model/state_layout.h"

namespace fpd::service {

// These overwrite their fields, and reuse the storage that `decision` has.

// Writes the action, the mean, the rule with its state and layout, and the probabilities.
void WriteActionAndRule(const control::LoopResult& result, v1::Decision& decision);
// Also writes the status, its message and the diagnostics.
void WriteDecision(const control::LoopResult& result, v1::Decision& decision);
// Clears the field if the state is exactly one sample of the outputs.
void WriteRuleStateLayout(const control::StateLayout& layout, v1::Decision& decision);
// Writes the status and the error, and leaves the action and the rule unchanged.
void WriteRefusal(const absl::Status& cause, v1::Decision& decision);

void WriteDesign(const control::ControllerDesign& design, v1::DesignResponse& response);

}  // namespace fpd::service
