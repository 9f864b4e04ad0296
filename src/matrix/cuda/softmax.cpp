#include "matrix/cuda/softmax.h"

#include <algorithm>
#include <bit>

#include "matrix/checks.h"
#include "matrix/cuda/fused_plan.h"
#include "matrix/cuda/long_launches.h"
#include "matrix/queue.h"
#include "runtime/cuda/watchdog.h"
#include "runtime/sizes.h"

namespace anymat::cuda {

KernelSource softmax_source(DType dtype) {
  return {"matrix/cuda/softmax.cu", "softmax", std::string("#define ELEMENT ") + type_name(dtype)};
}

bool try_softmax_of_rows(const Matrix& x, const Matrix& out) {
  // A thread adds up its own terms in the element's type, so there must not be many.
  constexpr std::int64_t most_cols = 32768;
  if (x.device().is_cpu() || !is_float(x.dtype()) || out.dtype() != x.dtype() || x.col_stride() != 1 ||
      out.col_stride() != 1 || x.size() <= small_size || x.cols() > most_cols ||
      x.rows() >= (std::int64_t{1} << 31)) {
    return false;
  }
  const Matrix in = out.address() == x.address() && out.row_stride() == x.row_stride() ? x : clear_of(out, x);
  const unsigned width = std::bit_ceil(static_cast<unsigned>(std::clamp<std::int64_t>(
      divide_up(x.cols(), 16), std::min<std::int64_t>(divide_up(x.cols(), 4), 8), 256)));
  Gpu& gpu = Gpu::get(x.device().index());
  const Kernel kernel = gpu.kernel(softmax_source(x.dtype()));
  const auto in_order = Queue::of(x.device()).drain();
  const double seconds_each = 2 * (seconds_of(Op::exp, x.dtype()) + size_of(x.dtype()) * slow_card::byte);
  const std::int64_t most =
      items_per_launch(gpu.info(), x.rows(), seconds_each * static_cast<double>(x.cols()));
  for (std::int64_t first = 0; first < x.rows(); first += most) {
    const std::int64_t rows = std::min(most, x.rows() - first);
    const auto part_of = [&](const Matrix& whole) { return view_of(whole.slice_rows(first, first + rows)); };
    gpu.launch(kernel,
               {.blocks = {static_cast<unsigned>(divide_up(rows, 256 / width)), 1, 1},
                .threads = {width, 256 / width, 1},
                .starts_early = true},
               Call{.action = {}, .rows = rows, .cols = x.cols(), .views = {part_of(out), part_of(in)}});
  }
  return true;
}

}  // namespace anymat::cuda
