// Exclusion of measurement outliers from an ARX fit.
#pragma once

#include "server/control/identification/arx/empirical_bayes.h"
#include "server/control/identification/arx/sample_series.h"
#include "server/control/math/types.h"

namespace fpd::control {

// Removes the transitions at unexplained jumps: increments far larger than an output's typical
// ones, with no preceding jump of an input. If the output soon jumps back, or is stuck after the
// jump, the samples in between are removed too. The test uses no model, as one such outlier could
// corrupt a fit.
void RemoveJumpOutliers(SampleSeries& series);

// Returns the posterior on the samples from `start` on, by iterative trimming: samples with
// outlying residuals are removed from `series`, and the fit is repeated.
ArxPosterior FitWithoutOutliers(SampleSeries& series, int lag_count, const ArxPrior& prior,
                                Index start = 0);

}  // namespace fpd::control
