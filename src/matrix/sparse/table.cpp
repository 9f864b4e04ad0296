#include "matrix/sparse/table.h"

#include "anymat/linalg.h"
#include "anymat/ops.h"
#include "anymat/sparse_ops.h"
#include "matrix/checks.h"
#include "matrix/sparse/arguments_shared.h"
#include "matrix/sparse/bfloat16_shared.h"
#include "matrix/sparse/cuda_launcher.h"
#include "matrix/sparse/cuda_products.h"

namespace anymat::sparse {

// cuBLAS takes bfloat16 from sm_80 on.
bool Table::gains_by_rounding(Device device, DType dtype, double nonzeros, std::int64_t cols) {
  return !device.is_cpu() && dtype == DType::float32 && cols >= 16 &&
         nonzeros * static_cast<double>(cols) >= 1 << 24 && cuda::Gpu::get(device.index()).info().arch >= 80;
}

Table::Table(const Matrix& x, bool rounds) : stored_(x), cols_(x.cols()) {
  if (!rounds) return;
  const std::int64_t packs = divide_up(cols_, rounded_pack);
  stored_ = Matrix::empty(x.rows(), packs * rounded_pack / 2, DType::int32, x.device());
  launch_over(x.device(), {"matrix/sparse/arrange.cu", "round_rows"},
              {x.rows() * packs, block_threads, 6 * rounded_pack, block_threads},
              RoundArguments{.from = address_of<float>(x),
                             .out = stored_.address(),
                             .pitch = x.row_stride(),
                             .cols = static_cast<int>(cols_),
                             .packs = static_cast<int>(packs)});
}

Matrix Table::gram() const {
  if (!is_rounded()) return matmul(stored_.t(), stored_);
  const Device device = stored_.device();
  if (rows() == 0) return Matrix::full(cols_, cols_, 0, DType::float32, device);
  const std::int64_t padded = 2 * stored_.cols();
  const Matrix result = Matrix::empty(padded, padded, DType::float32, device);
  const auto in_order = Queue::of(device).drain();
  cuda::Gpu::get(device.index())
      .gemm({.is_double = false,
             .transpose_a = false,
             .transpose_b = true,
             .m = padded,
             .n = padded,
             .k = rows(),
             .alpha = 1,
             .beta = 0,
             .a = stored_.address(),
             .lda = padded,
             .b = stored_.address(),
             .ldb = padded,
             .c = result.address(),
             .ldc = padded,
             .tensor_cores = cuda::TensorCores::bfloat16});
  return result.slice_rows(0, cols_).slice_cols(0, cols_);
}

Matrix multiply(const SparseMatrix& a, const Table& b, const Matrix& out, double alpha, double beta) {
  if (!b.is_rounded()) return matmul(a, b.stored(), out, alpha, beta);
  if (a.nnz() == 0)
    return matmul(a, Matrix::empty(b.rows(), b.cols(), a.dtype(), a.device()), out, alpha, beta);
  Matrix result = is_omitted(out) ? Matrix::empty(a.rows(), b.cols(), a.dtype(), a.device()) : out;
  multiply_cuda(a.structure(), {a.values(), b.stored(), result, alpha, is_omitted(out) ? 0 : beta});
  return result;
}

}  // namespace anymat::sparse
