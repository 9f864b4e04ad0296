#include "nets/recurrent/products.h"

#include <algorithm>

#include "anymat/linalg.h"
#include "matrix/queue.h"
#include "nets/recurrent/narrow_shared.h"

namespace anymat::recurrent {

bool has_tensor_cores(Device device, DType dtype) {
  return !device.is_cpu() && dtype == DType::float32 && cuda::Gpu::get(device.index()).info().arch >= 80;
}

void multiply(const Matrix& a, const Matrix& b, const Matrix& out, double beta, bool full_precision,
              cuda::TensorCores format) {
  // Under this many multiplications, the call of cuBLAS takes longer than the engine's own product.
  constexpr std::int64_t least_work = 1 << 25;
  const bool narrow = is_narrow(a), is_vector = std::min({a.rows(), a.cols(), b.cols()}) <= 1;
  if (!narrow && (full_precision || is_vector || out.size() * a.cols() < least_work ||
                  !has_tensor_cores(out.device(), out.dtype()))) {
    matmul(a, b, out, 1, beta);
    return;
  }
  const auto is_turned = [](const Matrix& x) { return x.col_stride() != 1; };
  const auto leading = [&](const Matrix& x) {
    return (is_turned(x) ? x.col_stride() : x.row_stride()) * (narrow ? 2 : 1);
  };
  const int per_element = is_narrow(out) ? 2 : 1;
  const auto in_order = Queue::of(out.device()).drain();
  // A row-major product is the column-major product of the transposes, in the other order.
  cuda::Gpu::get(out.device().index())
      .gemm({.is_double = false,
             .transpose_a = is_turned(b),
             .transpose_b = is_turned(a),
             .m = out.cols() * per_element,
             .n = out.rows(),
             .k = a.cols() * (narrow && !is_turned(a) ? 2 : 1),
             .alpha = 1,
             .beta = beta,
             .a = b.address(),
             .lda = leading(b),
             .b = a.address(),
             .ldb = leading(a),
             .c = out.address(),
             .ldc = out.row_stride() * per_element,
             .tensor_cores = narrow ? format : cuda::TensorCores::tf32,
             .narrow_result = is_narrow(out)});
}

cuda::KernelSource narrow_source() { return {"nets/recurrent/narrow.cu", "narrow"}; }

Matrix narrowed(const Matrix& x, std::int64_t units, cuda::TensorCores format) {
  Matrix out = Matrix::empty(units == 0 ? x.rows() : x.rows() / units * narrow_block(units),
                             round_up(x.cols(), narrow_piece) / 2, DType::int32, x.device());
  fill_narrow(x, units, format, out);
  return out;
}

void fill_narrow(const Matrix& x, std::int64_t units, cuda::TensorCores format, const Matrix& out) {
  constexpr unsigned threads = 256;
  const std::int64_t block = units == 0 ? x.rows() : units, padded = units == 0 ? block : narrow_block(units);
  const std::int64_t pieces_across = 2 * out.cols() / narrow_piece;
  cuda::Gpu& gpu = cuda::Gpu::get(x.device().index());
  const cuda::Kernel kernel = gpu.kernel(narrow_source());
  const auto in_order = Queue::of(x.device()).drain();
  gpu.launch(kernel,
             {.blocks = {static_cast<unsigned>(divide_up(out.rows() * pieces_across, threads)), 1, 1},
              .threads = {threads, 1, 1}},
             NarrowArguments{.from = static_cast<const float*>(x.address()),
                             .to = out.address(),
                             .pitch = x.row_stride(),
                             .cols = x.cols(),
                             .pieces_across = pieces_across,
                             .rows = static_cast<int>(out.rows()),
                             .block = static_cast<int>(block),
                             .padded_block = static_cast<int>(padded),
                             .to_float16 = format == cuda::TensorCores::float16});
}

}  // namespace anymat::recurrent
