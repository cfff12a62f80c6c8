#include "client/simulation/random.h"

#include <Eigen/Cholesky>
#include <cmath>

#include "server/control/math/random.h"

namespace fpd::simulation {
namespace {

// The output function of SplitMix64.
std::uint64_t MixBits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

}  // namespace

Matrix FactorCovariance(const Matrix& covariance) {
  const Eigen::LDLT<Matrix> factorization(covariance);  // P' L D L' P
  Matrix factor = factorization.matrixL();
  factor *= factorization.vectorD().cwiseMax(0).cwiseSqrt().asDiagonal();
  return factorization.transpositionsP().transpose() * factor;
}

Matrix FactorInversePrecision(const Matrix& precision) {
  const Matrix identity = Matrix::Identity(precision.rows(), precision.cols());
  return FactorCovariance(Eigen::LDLT<Matrix>(precision).solve(identity));
}

RandomGenerator::RandomGenerator(std::uint64_t seed, std::uint64_t stream)
    : state_(MixBits(MixBits(seed) + stream)) {}

double RandomGenerator::SampleUniform(double lower, double upper) {
  state_ += 0x9e3779b97f4a7c15;
  return lower + (upper - lower) * std::ldexp(MixBits(state_) >> 11, -53);
}

Vector RandomGenerator::SampleGaussian(const Matrix& covariance_factor) {
  Vector standard_normal(covariance_factor.cols());
  for (double& sample : standard_normal) {
    const double radius_uniform = 1 - SampleUniform();
    const double angle_uniform = SampleUniform();
    sample = control::TransformBoxMuller(radius_uniform, angle_uniform)[0];
  }
  return covariance_factor * standard_normal;
}

}  // namespace fpd::simulation
