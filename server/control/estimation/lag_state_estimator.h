// The state estimator for learned models, whose state is a window of recent signals.
#pragma once

#include <memory>

#include "server/control/estimation/state_estimator.h"
#include "server/control/model/state_layout.h"

namespace fpd::control {

// The state is arranged as StateLayout::CreateForLags(signals, lag_count). The estimator stores
// kMaxLagCount samples, so SetLagCount can raise the lag count at any step.
std::unique_ptr<StateEstimator> CreateLagStateEstimator(const SignalDimensions& signals,
                                                        int lag_count);

}  // namespace fpd::control
