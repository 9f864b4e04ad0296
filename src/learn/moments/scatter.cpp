#include "learn/moments/scatter.h"

#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "learn/launch.h"
#include "learn/moments/arguments_shared.h"
#include "runtime/text.h"

namespace anymat::learn {

cuda::KernelSource scatter_source(int arch, bool is_hopper, bool is_aligned) {
  return {
      "learn/moments/scatter.cu", "scatter",
      format_text("#define ARCH {}\n#define HOPPER {:d}\n#define ALIGNED {}\n", arch, is_hopper, is_aligned)};
}

bool try_add_scatter_cuda(const Matrix& total, const Matrix& x, const Matrix& origin, const Matrix& reach) {
  const Device device = x.device();
  const std::int64_t cols = x.cols();
  if (device.is_cpu() || x.dtype() != DType::float32 || x.size() * cols < 1 << 28) return false;
  const cuda::GpuInfo& gpu = cuda::Gpu::get(device.index()).info();
  if (gpu.arch < 75) return false;
  // Squares in float32 miss what lies under the floor.
  const Matrix scales = (30000 / maximum(reach, 1e-18)).astype(DType::float32);
  const Matrix units = reciprocal(scales.astype(DType::float64));
  const std::int64_t sides = divide_up(cols, scatter_side), squares = sides * (sides + 1) / 2;
  // A launch fills the card once. A part is short enough for sums in float32.
  const std::int64_t most_parts =
      std::max<std::int64_t>(scatter_blocks(gpu.is_hopper) * gpu.multiprocessors / squares, 1);
  // Two turns of both sides, each number as two float16.
  const std::int64_t shared_bytes =
      std::int64_t{2} * 2 * scatter_side * 16 * scatter_steps(gpu.is_hopper) * 4;
  const std::int64_t each = divide_up(x.rows(), divide_up(x.rows(), most_parts << 15));
  for (std::int64_t first = 0; first < x.rows(); first += each) {
    const Matrix rows = x.slice_rows(first, std::min(x.rows(), first + each));
    const std::int64_t part_rows = round_up(divide_up(rows.rows(), most_parts), 128);
    const Matrix sums = Matrix::empty(divide_up(rows.rows(), part_rows), cols * cols, DType::float32, device);
    launch_over(device, scatter_source(gpu.arch, gpu.is_hopper, has_aligned_rows(x)),
                {.items = sums.rows() * squares,
                 .items_per_block = 1,
                 .bytes_each = part_rows * 16 * scatter_side,
                 .threads = moments_threads,
                 .shared_bytes = shared_bytes},
                ScatterArguments{.x = address_of<float>(rows),
                                 .origin = address_of<float>(origin),
                                 .scales = address_of<float>(scales),
                                 .rows = rows.rows(),
                                 .pitch = x.row_stride(),
                                 .cols = static_cast<int>(cols),
                                 .squares = static_cast<int>(squares),
                                 .part_rows = static_cast<int>(part_rows),
                                 .sums = address_of<float>(sums)});
    multiply_add(sum(sums, Axis::rows).reshape(cols, cols) * units, units.t(), total, total);
  }
  return true;
}

}  // namespace anymat::learn
