#pragma once

// Products that may use a GPU's tensor cores. A narrow matrix is one of int32 that holds two 16-bit numbers
// in each element, side by side in a row; they are bfloat16 unless a format says otherwise.

#include "anymat/matrix.h"
#include "nets/recurrent/sweep_shared.h"
#include "runtime/cuda/gpu.h"
#include "runtime/sizes.h"

namespace anymat::recurrent {

inline bool is_narrow(const Matrix& x) { return x.dtype() == DType::int32; }

/// Whether products of this type can use tensor cores there, with float32's range.
bool has_tensor_cores(Device device, DType dtype);

/// out = a b + beta out. Both factors are narrow, or neither, and `out` may be if they are. Padding beyond
/// the shape of `out` is ignored. Each has contiguous rows, or is the transpose of such a matrix.
void multiply(const Matrix& a, const Matrix& b, const Matrix& out, double beta, bool full_precision,
              cuda::TensorCores format = cuda::TensorCores::bfloat16);

/// A narrow copy of float32 x, which has contiguous rows. Each block of `units` rows is padded, unless that
/// is 0.
Matrix narrowed(const Matrix& x, std::int64_t units = 0,
                cuda::TensorCores format = cuda::TensorCores::bfloat16);
/// The same into `out`, whose shape gives the padding.
void fill_narrow(const Matrix& x, std::int64_t units, cuda::TensorCores format, const Matrix& out);
/// Of a narrow matrix in float16, which may be used up for it.
Matrix as_bfloat16(const Matrix& x, bool in_place);

/// `product` is that of x and weights', narrow, and made of their float16 copies with the blocks of `units`
/// weights' rows padded. This makes again, in float32, what comes from rows too large for that.
void mend_product(const Matrix& x, const Matrix& weights, std::int64_t units, const Matrix& product);

cuda::KernelSource narrow_source(const char* entry = "narrow");

}  // namespace anymat::recurrent
