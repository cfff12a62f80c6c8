// Reproducible random numbers for simulations.
#pragma once

#include <cstdint>

#include "client/simulation/conversion.h"

namespace fpd::simulation {

// Returns a square S with S S' = `covariance`, which is positive semidefinite. The samples of a
// seed depend on which square root is chosen; this is the one from the pivoted LDL' factorization.
Matrix FactorCovariance(const Matrix& covariance);
// The same for the covariance `precision`⁻¹. Equal variances make the pivot order depend on
// round-off, so the samples of a seed also depend on the algorithm that inverts `precision`.
Matrix FactorInversePrecision(const Matrix& precision);

// SplitMix64. Unlike the standard distributions, it gives the same numbers in every build.
class RandomGenerator {
 public:
  // The streams of a seed are mutually independent.
  RandomGenerator(std::uint64_t seed, std::uint64_t stream);

  // Samples from [lower, upper).
  double SampleUniform(double lower = 0, double upper = 1);
  // Samples from N(0, S S'), where S is `covariance_factor`.
  Vector SampleGaussian(const Matrix& covariance_factor);

 private:
  std::uint64_t state_;
};

}  // namespace fpd::simulation
