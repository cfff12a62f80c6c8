#include "server/control/math/dense.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

// The templates below are compiled for the instruction set of the function they are inlined into.
#define FPD_INLINE [[gnu::always_inline]] inline

namespace fpd::control {
namespace {

// A column-major matrix view.
template <typename Scalar>
struct StridedView {
  Scalar* data;
  Index stride;

  Scalar& operator()(Index row, Index column) const { return data[row + column * stride]; }
  StridedView GetBlock(Index row, Index column) const {
    return {data + row + column * stride, stride};
  }
  StridedView<const double> GetConstBlock(Index row, Index column) const {
    return {GetBlock(row, column).data, stride};
  }
};

// C += scale A B, where A is `rows` by `inner_size` and B is `inner_size` by `columns`.
struct ProductOperands {
  StridedView<double> C;
  StridedView<const double> A;
  StridedView<const double> B;
  Index rows;
  Index inner_size;
  Index columns;
  double scale;
};

// Y = Y W⁻¹, where Y is `rows` by `size`.
struct DivisionOperands {
  StridedView<double> Y;
  StridedView<double> W;
  Index rows;
  Index size;
  Index* pivots;
};

template <int Width>
struct SimdVector {
  using Type [[gnu::vector_size(Width * sizeof(double))]] = double;
};
template <>
struct SimdVector<1> {
  using Type = double;
};

// Accumulates one tile of C, of Height SIMD vectors by Columns columns, in registers.
template <int Width, int Height, int Columns>
FPD_INLINE void MultiplyTile(const ProductOperands& operands, Index row, Index column) {
  using Packet = typename SimdVector<Width>::Type;
  Packet sums[Height * Columns] = {};
  for (Index k = 0; k < operands.inner_size; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < Height; ++i) {
      Packet a;
      std::memcpy(&a, &operands.A(row + i * Width, k), sizeof a);
#pragma GCC unroll 4
      for (int j = 0; j < Columns; ++j) sums[i * Columns + j] += a * operands.B(k, column + j);
    }
  }
#pragma GCC unroll 16
  for (int tile_index = 0; tile_index < Height * Columns; ++tile_index) {
    double* const target =
        &operands.C(row + tile_index / Columns * Width, column + tile_index % Columns);
    Packet c;
    std::memcpy(&c, target, sizeof c);
    c += operands.scale * sums[tile_index];
    std::memcpy(target, &c, sizeof c);
  }
}

// Computes the rows of C from `row` on, with the tallest tiles that fit.
template <int Width, int Height = 3>
FPD_INLINE void MultiplyRows(const ProductOperands& operands, Index row = 0) {
  for (; row + Width * Height <= operands.rows; row += Width * Height) {
    Index column = 0;
    for (; column + 4 <= operands.columns; column += 4) {
      MultiplyTile<Width, Height, 4>(operands, row, column);
    }
    for (; column < operands.columns; ++column) {
      MultiplyTile<Width, Height, 1>(operands, row, column);
    }
  }
  if constexpr (Height > 1) {
    MultiplyRows<Width, Height - 1>(operands, row);
  } else if constexpr (Width > 1) {
    MultiplyRows<Width / 2, 1>(operands, row);
  }
}

// y = y_scale y + scale x.
template <int Width>
FPD_INLINE void ScaleAndAdd(double* y, double y_scale, const double* x, double scale, Index size) {
  using Packet = typename SimdVector<Width>::Type;
  Index i = 0;
  for (; i + Width <= size; i += Width) {
    Packet x_packet;
    Packet y_packet;
    std::memcpy(&x_packet, x + i, sizeof x_packet);
    std::memcpy(&y_packet, y + i, sizeof y_packet);
    y_packet = y_scale * y_packet + scale * x_packet;
    std::memcpy(y + i, &y_packet, sizeof y_packet);
  }
  if constexpr (Width > 1) ScaleAndAdd<Width / 2>(y + i, y_scale, x + i, scale, size - i);
}

// Factors P W = L U in place. The diagonal stores the reciprocals of U's diagonal.
template <int Width>
FPD_INLINE void FactorLu(const DivisionOperands& operands) {
  const StridedView<double> W = operands.W;
  const Index n = operands.size;
  for (Index k = 0; k < n; ++k) {
    Index pivot = k;
    for (Index i = k + 1; i < n; ++i) {
      if (std::abs(W(i, k)) > std::abs(W(pivot, k))) pivot = i;
    }
    operands.pivots[k] = pivot;
    for (Index j = 0; pivot != k && j < n; ++j) std::swap(W(k, j), W(pivot, j));
    W(k, k) = 1 / W(k, k);
    double* const subdiagonal = &W(k, k) + 1;
    ScaleAndAdd<Width>(subdiagonal, W(k, k), subdiagonal, 0, n - k - 1);
    for (Index j = k + 1; j < n; ++j) {
      ScaleAndAdd<Width>(&W(k, j) + 1, 1, subdiagonal, -W(k, j), n - k - 1);
    }
  }
}

// Y W⁻¹ = Y U⁻¹ L⁻¹ P, in blocks of four columns so that most of the work is matrix multiplication.
template <int Width>
FPD_INLINE void DivideByLu(const DivisionOperands& operands) {
  FactorLu<Width>(operands);
  const auto [Y, W, rows, n, pivots] = operands;
  for (Index first = 0; first < n; first += 4) {
    const Index end = std::min(first + 4, n);
    MultiplyRows<Width>({Y.GetBlock(0, first), Y.GetConstBlock(0, 0), W.GetConstBlock(0, first),
                         rows, first, end - first, -1});
    for (Index j = first; j < end; ++j) {
      for (Index k = first; k < j; ++k) ScaleAndAdd<Width>(&Y(0, j), 1, &Y(0, k), -W(k, j), rows);
      ScaleAndAdd<Width>(&Y(0, j), W(j, j), &Y(0, j), 0, rows);
    }
  }
  for (Index end = n; end > 0; end -= 4) {
    const Index first = std::max<Index>(end - 4, 0);
    MultiplyRows<Width>({Y.GetBlock(0, first), Y.GetConstBlock(0, end), W.GetConstBlock(end, first),
                         rows, n - end, end - first, -1});
    for (Index j = end - 1; j >= first; --j) {
      for (Index k = j + 1; k < end; ++k) ScaleAndAdd<Width>(&Y(0, j), 1, &Y(0, k), -W(k, j), rows);
    }
  }
  for (Index k = n - 1; k >= 0; --k) {
    if (pivots[k] != k) std::swap_ranges(&Y(0, k), &Y(0, k) + rows, &Y(0, pivots[k]));
  }
}

struct Kernels {
  void (*multiply)(ProductOperands);
  void (*divide)(DivisionOperands);
};

void MultiplyBaseline(ProductOperands operands) { MultiplyRows<2>(operands); }
void DivideBaseline(DivisionOperands operands) { DivideByLu<2>(operands); }

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void MultiplyAvx2(ProductOperands operands) {
  MultiplyRows<4>(operands);
}
[[gnu::target("avx2,fma")]] void DivideAvx2(DivisionOperands operands) { DivideByLu<4>(operands); }
[[gnu::target("avx512f,fma")]] void MultiplyAvx512(ProductOperands operands) {
  MultiplyRows<8>(operands);
}
[[gnu::target("avx512f,fma")]] void DivideAvx512(DivisionOperands operands) {
  DivideByLu<8>(operands);
}
#endif

Kernels SelectKernels() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return {MultiplyAvx512, DivideAvx512};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return {MultiplyAvx2, DivideAvx2};
  }
#endif
  return {MultiplyBaseline, DivideBaseline};
}

const Kernels& GetKernels() {
  static const Kernels kernels = SelectKernels();
  return kernels;
}

}  // namespace

void AddProduct(MatrixRef C, const ConstMatrixRef& A, const ConstMatrixRef& B, double scale) {
  eigen_assert(C.rows() == A.rows() && A.cols() == B.rows() && B.cols() == C.cols());
  if (A.cols() == 0) return;
  GetKernels().multiply({.C = {C.data(), C.outerStride()},
                         .A = {A.data(), A.outerStride()},
                         .B = {B.data(), B.outerStride()},
                         .rows = A.rows(),
                         .inner_size = A.cols(),
                         .columns = B.cols(),
                         .scale = scale});
}

Matrix Multiply(const ConstMatrixRef& A, const ConstMatrixRef& B) {
  Matrix C = Matrix::Zero(A.rows(), B.cols());
  AddProduct(C, A, B);
  return C;
}

Matrix ApplyCongruence(const ConstMatrixRef& A, const ConstMatrixRef& B) {
  Matrix C = Multiply(Multiply(A, B), A.transpose());
  for (Index j = 0; j < C.cols(); ++j) {
    for (Index i = 0; i < j; ++i) C(i, j) = C(j, i) = (C(i, j) + C(j, i)) / 2;
  }
  return C;
}

void DivideRight(MatrixRef Y, MatrixRef W) {
  eigen_assert(Y.cols() == W.rows() && W.rows() == W.cols());
  if (Y.size() == 0) return;
  absl::InlinedVector<Index, 64> pivots(W.rows());
  GetKernels().divide({.Y = {Y.data(), Y.outerStride()},
                       .W = {W.data(), W.outerStride()},
                       .rows = Y.rows(),
                       .size = W.rows(),
                       .pivots = pivots.data()});
}

}  // namespace fpd::control
