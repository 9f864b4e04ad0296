#pragma once

#include "anymat/matrix.h"
#include "runtime/cpu/isa.h"
#include "runtime/cuda/gpu.h"

namespace anymat::learn {

/// In one pass, the weighted sum of each column of x - origin, and below it that of the squares, in float64.
/// The weights may be omitted.
Matrix column_sums(const Matrix& x, const Matrix& origin, const Matrix& weights);

/// Each row of `parts` gets both sums of a share of the rows, side by side.
template <cpu::Isa, class T>
void column_sums_simd(const Matrix& x, const T* origin, const T* weights, const Matrix& parts);
cuda::KernelSource column_sums_source(DType dtype);

}  // namespace anymat::learn
