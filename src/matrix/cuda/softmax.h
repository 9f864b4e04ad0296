#pragma once

#include "anymat/matrix.h"
#include "runtime/cuda/gpu.h"

namespace anymat::cuda {

KernelSource softmax_source(DType dtype, bool column_major);

/// The tuned softmax of each row, for a large matrix on a GPU whose rows are not too long. False, with
/// nothing done, for any other matrix. `out` has the shape of x.
bool try_softmax_of_rows(const Matrix& x, const Matrix& out);

}  // namespace anymat::cuda
