#include "matrix/cuda/softmax.h"

#include <algorithm>
#include <bit>

#include "matrix/checks.h"
#include "matrix/cuda/fused_plan.h"
#include "matrix/cuda/long_launches.h"
#include "matrix/queue.h"
#include "runtime/cuda/watchdog.h"
#include "runtime/sizes.h"
#include "runtime/text.h"

namespace anymat::cuda {

KernelSource softmax_source(DType dtype, bool column_major) {
  return {"matrix/cuda/softmax.cu", "softmax",
          format_text("#define ELEMENT {}\n#define COLUMN_MAJOR {}\n", type_name(dtype), column_major)};
}

bool try_softmax_of_rows(const Matrix& x, const Matrix& out) {
  const bool column_major = x.col_stride() != 1;
  const auto is_dense = [&](const Matrix& y) {
    return (column_major ? y.row_stride() : y.col_stride()) == 1;
  };
  // A thread adds up its own terms in the element's type, so there must not be many. Longer column-major rows
  // would not stay in the cache.
  const std::int64_t most_cols = column_major ? 4096 : 32768;
  if (x.device().is_cpu() || !is_float(x.dtype()) || out.dtype() != x.dtype() || !is_dense(x) ||
      !is_dense(out) || x.size() <= small_size || x.cols() > most_cols ||
      x.rows() >= (std::int64_t{1} << 31)) {
    return false;
  }
  const bool in_place = out.address() == x.address() && out.row_stride() == x.row_stride() &&
                        out.col_stride() == x.col_stride();
  const Matrix in = in_place ? x : clear_of(out, x);
  // A row's threads, and a block's rows: either way, neighbours use whole sectors of memory.
  const std::int64_t least = column_major ? 1 : std::min<std::int64_t>(divide_up(x.cols(), 4), 8);
  const unsigned lanes = std::bit_ceil(static_cast<unsigned>(
      std::clamp<std::int64_t>(divide_up(x.cols(), 16), least, column_major ? 128 : 256)));
  const unsigned height = std::max(256 / lanes, column_major ? 8U : 1U);
  Gpu& gpu = Gpu::get(x.device().index());
  const Kernel kernel = gpu.kernel(softmax_source(x.dtype(), column_major));
  const auto in_order = Queue::of(x.device()).drain();
  const double seconds_each = 2 * (seconds_of(Op::exp, x.dtype()) + size_of(x.dtype()) * slow_card::byte);
  const std::int64_t most =
      items_per_launch(gpu.info(), x.rows(), seconds_each * static_cast<double>(x.cols()));
  for (std::int64_t first = 0; first < x.rows(); first += most) {
    const std::int64_t rows = std::min(most, x.rows() - first);
    const auto part_of = [&](const Matrix& whole) { return view_of(whole.slice_rows(first, first + rows)); };
    gpu.launch(kernel,
               {.blocks = {static_cast<unsigned>(divide_up(rows, height)), 1, 1},
                .threads = {column_major ? height : lanes, column_major ? lanes : height, 1},
                .starts_early = true},
               Call{.action = {}, .rows = rows, .cols = x.cols(), .views = {part_of(out), part_of(in)}});
  }
  return true;
}

}  // namespace anymat::cuda
