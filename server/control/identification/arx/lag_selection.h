// ARX model order selection: the number of lags that captures a plant's hidden states and delays.
#pragma once

#include <vector>

#include "server/control/math/types.h"
#include "server/control/model/state_layout.h"
#include "server/control/model/transition.h"

namespace fpd::control {

class SampleSeries;

// Lag counts by three criteria. Each is 1 if older samples add no information to the newest.
struct LagSelection {
  int for_prediction = 1;  // The smallest that more lags hardly improve, one step ahead.
  int for_simulation = 1;  // The best in cross-validated multi-step prediction.
  int for_control = 1;     // Close to that, but with a limit on the state size.
};

// `series` must have passed through RemoveJumpOutliers.
LagSelection SelectLagCounts(const SampleSeries& series);
// Removes jump outliers first.
LagSelection SelectLagCounts(const SignalDimensions& signals, const std::vector<Episode>& history);

// Selects by marginal likelihood, for a short series, and is fast enough to call every few steps.
// Returns `current_lag_count` unless a larger count is significantly better, or 1 is the best.
int SelectLagCountOnline(const SampleSeries& series, int current_lag_count);

// Tests whether the residuals of `coefficients` on `series` correlate with earlier residuals or
// inputs, which indicates too few lags. Far faster than SelectLagCounts. Returns true if the series
// is too short for the test.
bool HasCorrelatedResiduals(const SampleSeries& series, const Matrix& coefficients);

}  // namespace fpd::control
