// Empirical Bayes for ARX models. A prior fixes the mean and the shape of the coefficients'
// precision; its weight is the one that maximizes the marginal likelihood of the data. The same
// priors therefore serve noisy and noise-free plants, in any units.
#pragma once

#include "server/control/identification/arx/gauss_inverse_wishart.h"
#include "server/control/math/types.h"

namespace fpd::control {

struct ArxPrior {
  GaussInverseWishartStatistics statistics;  // At the nominal weight, 1.
  double max_weight = 1;
  double hyperprior_strength = 0;  // A weight w has the log prior density -this × |ln w|.
};

struct ArxPosterior {
  // Returns the log marginal likelihood, up to a constant, of the nested model with the first
  // `used_regressor_count` regressors. `variance_floor` is added to each output's noise variance.
  double ComputeLogEvidence(Index used_regressor_count, const Vector& variance_floor) const;
  // The same with all regressors and no floor.
  double ComputeLogEvidence() const;

  GaussInverseWishartStatistics weighted_prior;
  GaussInverseWishartStatistics statistics;
  double prior_weight = 1;
};

// `intercept_weight` is the weight of the prior on the intercept, in samples, and `prior_weight`
// multiplies the prior precision of the other coefficients.
ArxPosterior ComputePosterior(const ArxPrior& prior, const GaussInverseWishartStatistics& data,
                              double prior_weight, double intercept_weight);

// Returns the posterior at the most likely weights. The intercept has its own weight because loads
// and ambient conditions change far more often than dynamics do.
ArxPosterior MaximizeMarginalLikelihood(const ArxPrior& prior,
                                        const GaussInverseWishartStatistics& data);

}  // namespace fpd::control
