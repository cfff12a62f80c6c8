// Prior distributions of ARX coefficients. empirical_bayes.h determines their weights.
#pragma once

#include "server/control/identification/arx/empirical_bayes.h"
#include "server/control/identification/arx/gauss_inverse_wishart.h"
#include "server/control/identification/arx/sample_series.h"
#include "server/control/math/types.h"

namespace fpd::control {

// Knowledge of a plant that does not come from data. Each member may be empty.
struct PriorSpecification {
  Matrix coefficients;   // Of the user's model, which may have fewer lags than the prior.
  Vector equilibrium;    // A sample at which the plant may be in steady state.
  Vector signal_scales;  // For each signal of a sample, used while it is constant in the data.
};

// Returns a shrinkage prior whose mean is specification.coefficients, or else an AR(1) model of
// each output. Its precision grows with the lag. Signals are scaled by their standard deviations in
// `series`.
ArxPrior BuildShrinkagePrior(const SampleSeries& series, int lag_count,
                             const PriorSpecification& specification = {});

// Returns the shrinkage prior, or a smoothness prior on each input's coefficients over the lags if
// that has the higher marginal likelihood. Under feedback an action correlates with the measurement
// noise. Unsmoothed coefficients use it to average that noise, which biases the time constants of a
// slow plant downward.
ArxPrior SelectPrior(const SampleSeries& series, int lag_count,
                     const PriorSpecification& specification = {});

// Returns a prior from the posterior of a similar plant, or of this one before a change.
ArxPrior BuildPriorFromPosterior(const GaussInverseWishartStatistics& posterior);

}  // namespace fpd::control
