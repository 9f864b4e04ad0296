#pragma once

#include "anymat/matrix.h"
#include "runtime/cuda/gpu.h"

namespace anymat::learn {

/// Adds (x - origin)'(x - origin) to the float64 in `total`, on tensor cores. `reach` is a row that no
/// element of x - origin exceeds in size. False if x is not float32 on a card that has them, or too small to
/// gain.
bool try_add_scatter_cuda(const Matrix& total, const Matrix& x, const Matrix& origin, const Matrix& reach);
cuda::KernelSource scatter_source(int arch, bool is_hopper, bool is_aligned);

}  // namespace anymat::learn
