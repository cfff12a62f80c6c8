// Dense matrix kernels for the Riccati solver and the per-step products. They dispatch at run time
// to the widest SIMD instruction set of the CPU, whereas Eigen's is fixed at compile time.
#pragma once

#include "server/control/math/types.h"

namespace fpd::control {

// C += scale A B. C must not overlap A or B. Does not allocate.
void AddProduct(MatrixRef C, const ConstMatrixRef& A, const ConstMatrixRef& B, double scale = 1);

// Returns A B.
Matrix Multiply(const ConstMatrixRef& A, const ConstMatrixRef& B);

// Returns A B A', exactly symmetric.
Matrix ApplyCongruence(const ConstMatrixRef& A, const ConstMatrixRef& B);

// Y = Y W⁻¹, by LU factorization with partial pivoting. The factors overwrite W. If W is singular,
// Y gets non-finite entries.
void DivideRight(MatrixRef Y, MatrixRef W);

}  // namespace fpd::control
