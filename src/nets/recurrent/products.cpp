#include "nets/recurrent/products.h"

#include <algorithm>

#include "anymat/linalg.h"
#include "matrix/queue.h"
#include "matrix/sparse/cuda_launcher.h"
#include "nets/kernels.h"
#include "nets/recurrent/narrow_shared.h"

namespace anymat::recurrent {
namespace {

constexpr unsigned threads = 256;

cuda::LaunchShape shape_for_pieces(const Matrix& narrow) {
  return {.blocks = {static_cast<unsigned>(divide_up(2 * narrow.size() / narrow_piece, threads)), 1, 1},
          .threads = {threads, 1, 1}};
}

}  // namespace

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

cuda::KernelSource narrow_source(const char* entry) { return {"nets/recurrent/narrow.cu", entry}; }

Matrix narrowed(const Matrix& x, std::int64_t units, cuda::TensorCores format) {
  Matrix out = Matrix::empty(units == 0 ? x.rows() : x.rows() / units * narrow_block(units),
                             round_up(x.cols(), narrow_piece) / 2, DType::int32, x.device());
  fill_narrow(x, units, format, out);
  return out;
}

void fill_narrow(const Matrix& x, std::int64_t units, cuda::TensorCores format, const Matrix& out) {
  const std::int64_t block = units == 0 ? x.rows() : units, padded = units == 0 ? block : narrow_block(units);
  const std::int64_t pieces_across = 2 * out.cols() / narrow_piece;
  nets::launch(x.device(), narrow_source(), shape_for_pieces(out),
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

Matrix as_bfloat16(const Matrix& x, bool in_place) {
  Matrix out = in_place ? x : Matrix::empty(x.rows(), x.cols(), x.dtype(), x.device());
  nets::launch(x.device(), narrow_source("to_bfloat16"), shape_for_pieces(out),
               RecodeArguments{x.address(), out.address(), 2 * x.size() / narrow_piece});
  return out;
}

void mend_product(const Matrix& x, const Matrix& weights, std::int64_t units, const Matrix& product) {
  const auto side_of = [](const Matrix& rows) {
    return MendArguments::Side{nets::elements_of<float>(rows), rows.rows(), rows.row_stride()};
  };
  sparse::launch_over(x.device(), narrow_source("mend"),
                      {x.rows() + weights.rows(), threads / 32, 8 * weights.size(), threads},
                      MendArguments{.x = side_of(x),
                                    .weights = side_of(weights),
                                    .depth = x.cols(),
                                    .units = static_cast<int>(units),
                                    .product = product.address(),
                                    .pitch = 2 * product.row_stride()});
}

}  // namespace anymat::recurrent
