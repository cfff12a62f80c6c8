// Times the kernels of math/dense.h beside Eigen's, compiled with the same flags.
#include <fmt/core.h>

#include <Eigen/LU>
#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "server/control/math/dense.h"
#include "tests/bench/table.h"

namespace fpd::control {
namespace {

// Returns the median time per call over batches of calls on matrices of `size` rows.
double MeasureMicroseconds(Index size, const auto& function) {
  const Index batch_size = std::max<Index>(1, 200'000 / (size * size * size));
  std::vector<double> seconds;
  for (double total = 0; total < 0.2 || seconds.size() < 3; total += seconds.back()) {
    seconds.push_back(bench::MeasureSeconds([&] {
      for (Index i = 0; i < batch_size; ++i) function();
    }));
  }
  return 1e6 * bench::ComputeSampleQuantile(seconds, 0.5) / static_cast<double>(batch_size);
}

// Each function writes its result to the matrix that it is given. Exits if the results differ.
void CompareWithEigen(std::string_view name, Index size, const auto& kernel,
                      const auto& eigen_kernel) {
  Matrix actual(size, size);
  Matrix expected(size, size);
  const double microseconds = MeasureMicroseconds(size, [&] { kernel(actual); });
  const double eigen_microseconds = MeasureMicroseconds(size, [&] { eigen_kernel(expected); });
  if (!actual.isApprox(expected, 1e-8)) {
    fmt::print(stderr, "{} differs from Eigen at size {}\n", name, size);
    std::exit(EXIT_FAILURE);
  }
  bench::PrintRow(fmt::format("{0}, {1} × {1}", name, size), microseconds, "Eigen",
                  eigen_microseconds, "µs", "< 1");
}

void BenchmarkKernels(Index size) {
  const Matrix A = Matrix::Random(size, size);
  const Matrix B = Matrix::Random(size, size);
  CompareWithEigen(
      "Matrix product", size,
      [&](Matrix& result) {
        result = A;
        AddProduct(result, A, B);
      },
      [&](Matrix& result) {
        result = A;
        result.noalias() += A * B;
      });

  // Eigen solves from the left, so it is given the operands already transposed.
  const Matrix At = A.transpose();
  const Matrix Bt = B.transpose();
  Matrix factors(size, size);
  Eigen::PartialPivLU<Matrix> lu(size);
  CompareWithEigen(
      "LU factorization and solve", size,
      [&](Matrix& result) {
        result = A;
        factors = B;
        DivideRight(result, factors);
      },
      [&](Matrix& result) {
        result = lu.compute(Bt).solve(At);
        result.transposeInPlace();
      });
}

}  // namespace
}  // namespace fpd::control

int main() {
  for (const Eigen::Index size : {4, 12, 200}) fpd::control::BenchmarkKernels(size);
}
