#include "learn/rows/rows.h"

#include <algorithm>
#include <bit>

#include "learn/launch.h"
#include "runtime/fail.h"

namespace anymat::learn {
namespace {

/// The lanes that share a row of the table, which each get about 8 of its elements.
int lanes_for(std::int64_t width) {
  return static_cast<int>(std::min<std::uint64_t>(std::bit_ceil<std::uint64_t>(width / 8), 32));
}

// The longest rows go first, or they would run on alone; and rows that share a block are then equally long.
void run_rows_cuda(const SparseMatrix& x, const RowWork& work, RowArguments arguments) {
  const std::int64_t* const offsets = x.structure().host_offsets().host_data<std::int64_t>();
  const auto length = [&](int row) { return offsets[row + 1] - offsets[row]; };
  const sparse::Structure::ByLength& order = x.structure().by_length();
  const int *const all = order.host.host_data<int>(), *next = all;
  const std::int64_t width = work.table.cols(),
                     bytes = width * size_of(x.dtype()) * (std::min<std::int64_t>(work.steps, 32) + 1);
  const cuda::GpuInfo& gpu = cuda::Gpu::get(x.device().index()).info();
  const auto take = [&](const char* entry, int longer_than, int rows_per_block, int threads, int blocks) {
    const int* const end = all + x.structure().rows_longer_than(longer_than);
    const cuda::KernelSource source =
        rows_source(entry, work.task, x.dtype(), width, work.table.is_rounded());
    while (next < end) {
      // Under a watchdog, a launch has rows of about one length, so that its time is known.
      const int* const alike =
          gpu.watchdog ? std::min(end, all + x.structure().rows_longer_than(length(*next) / 4 - 1)) : end;
      arguments.rows = address_of<int>(order.rows) + (next - all);
      launch_over(x.device(), source,
                  {.items = alike - next,
                   .items_per_block = rows_per_block,
                   .bytes_each = bytes * (length(*next) + 4) / blocks,
                   .threads = threads,
                   .tiles = blocks},
                  arguments);
      next = alike;
    }
  };
  if (gpu.arch >= 90) take("huge_rows", huge_row, 1, long_row_threads, huge_row_blocks);
  take("long_rows", long_row, 1, long_row_threads, 1);
  take("short_rows", -1, short_row_threads / lanes_for(width), short_row_threads, 1);
}

}  // namespace

cuda::KernelSource rows_source(const char* entry, RowTask task, DType dtype, std::int64_t width,
                               bool is_rounded) {
  return {
      "learn/rows/rows.cu", entry,
      format_text(
          "#define ELEMENT {}\n#define TASK {}\n#define WIDTH {}\n#define LANES {}\n#define ROUNDED {:d}\n"
          "#define {}_KERNEL\n",
          element_type(dtype), static_cast<int>(task), width, lanes_for(width), is_rounded, entry)};
}

Matrix padded(const Matrix& x, DType dtype, Device device) {
  Matrix result = Matrix::full(x.rows(), round_up(x.cols(), row_padding), 0, dtype, device);
  result.slice_cols(0, x.cols()).assign(x);
  return result;
}

void run_rows(const SparseMatrix& x, const RowWork& work) {
  const std::int64_t width = work.table.cols();
  if (work.table.rows() != x.cols() || work.own.rows() != x.rows() || work.own.cols() != width ||
      width == 0 || width > most_factors + row_padding) {
    fail<InvalidArgument>("the model's factors ({}) do not fit the data ({})", work.table.stored().describe(),
                          x.describe());
  }
  if (x.rows() == 0) return;
  const RowArguments arguments{.end = x.rows(),
                               .offsets = address_of<Int64>(x.offsets()),
                               .columns = address_of<int>(x.columns()),
                               .values = x.values().address(),
                               .table = work.table.stored().address(),
                               .own = work.own.address(),
                               .factors = work.factors.address(),
                               .ratios = work.ratios.address(),
                               .width = static_cast<int>(width),
                               .steps = static_cast<int>(work.steps),
                               .constant = work.constant,
                               .tolerance = work.tolerance};
  if (!x.device().is_cpu()) return run_rows_cuda(x, work, arguments);
  run_on_cpu(x.dtype(), [&]<cpu::Isa isa, class T> { run_rows_simd<isa, T>(work.task, arguments); });
}

}  // namespace anymat::learn
