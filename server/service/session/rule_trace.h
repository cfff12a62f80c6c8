// A bounded record of how a session's decision rule has converged.
#pragma once

#include <cstdint>

#include "fpd/v1/session.pb.h"
#include "fpd/v1/step.pb.h"

namespace fpd::service {

using RuleTrace = google::protobuf::RepeatedPtrField<v1::RuleSample>;

// Appends the decision's rule if a sample is due, and returns a lower bound on the step of the next
// sample. A full trace is decimated by two, which doubles the sampling interval.
int64_t UpdateRuleTrace(const v1::Decision& decision, RuleTrace& trace);

}  // namespace fpd::service
