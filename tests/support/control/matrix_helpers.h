// Matrix literals, random matrices and approximate comparison for tests. Needs only fpd_math.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>

#include "server/control/math/random.h"
#include "server/control/math/types.h"

namespace fpd::control {

// Standard normal variates that are the same with any standard library.
class NormalGenerator {
 public:
  NormalGenerator() : NormalGenerator(1) {}
  explicit NormalGenerator(uint64_t seed) : engine_(seed) {}

  double operator()() {
    const double radius_uniform = SampleUniform();
    return TransformBoxMuller(radius_uniform, SampleUniform())[0];
  }
  Matrix operator()(Index rows, Index columns = 1) {
    Matrix samples(rows, columns);
    std::generate_n(samples.data(), samples.size(), [this] { return (*this)(); });
    return samples;
  }

 private:
  double SampleUniform() { return (static_cast<double>(engine_() >> 12) + 0.5) * 0x1p-52; }

  std::mt19937_64 engine_;
};

inline Matrix MakeScalar(double value) { return Matrix::Constant(1, 1, value); }
inline Matrix MakeIdentity(Index size) { return Matrix::Identity(size, size); }
inline Vector MakeVector(std::initializer_list<double> values) {
  return Eigen::Map<const Vector>(values.begin(), std::ssize(values));
}
inline Matrix MakeDiagonal(std::initializer_list<double> values) {
  return MakeVector(values).asDiagonal();
}

// Whether |actual - expected| ≤ tolerance * max(1, |expected|), in the Frobenius norm.
inline testing::AssertionResult IsNear(const Matrix& actual, const Matrix& expected,
                                       double tolerance = 1e-9) {
  if (actual.rows() == expected.rows() && actual.cols() == expected.cols() &&
      (actual - expected).norm() <= tolerance * std::max(1.0, expected.norm())) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "\nactual:\n" << actual << "\nexpected:\n" << expected;
}

}  // namespace fpd::control
