// The result of planning one step.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/control/math/types.h"

namespace fpd::control {

// action ~ N(offset - gain * state, covariance), clamped to the action limits.
struct DecisionRule {
  Matrix gain;
  Vector offset;
  Matrix covariance;
};

// Each value maps to one Status of fpd/v1/step.proto, which describes it.
enum class DecisionStatus : uint8_t {
  kOk,
  kFallbackPolicy,  // STATUS_HELD_BACK
  kNoSimilarState,
  kUnexplored,
  kUnreachable,
  kUnexpected,
  kSensorFault,
  kSafeAction,
  kManual,
  kBumplessTransfer,  // STATUS_HANDOVER
  kUnstable,
  kShortHorizon,
};

struct DiagnosticValue {
  std::string_view name;  // A string literal. It is part of the API.
  double value = 0;
};

struct Diagnostics {
  std::vector<DiagnosticValue> values;
  // Of the stored transitions that a search found; distances are in standard deviations.
  int neighbor_count = 0;
  double nearest_distance = 0;
  double farthest_distance = 0;
};

// The distribution of the present action: Gaussian, or categorical on a finite action set.
struct Policy {
  void SetStatus(DecisionStatus new_status, std::string message = "") {
    status = new_status;
    status_message = std::move(message);
  }

  DecisionRule rule;
  Vector mean;           // The planned action, within the limits.
  Vector probabilities;  // One per row of ActionLimits::choices, if there are any.
  DecisionStatus status = DecisionStatus::kOk;
  std::string status_message;  // The cause of a status other than kOk.
  Diagnostics diagnostics;
};

}  // namespace fpd::control
