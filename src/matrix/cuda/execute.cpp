#include "matrix/execute.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "matrix/op_info.h"
#include "runtime/cuda/gpu.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"

namespace anymat::cuda {
namespace {

constexpr unsigned block_size = 256;
constexpr std::int64_t most_blocks = 4096;

/// A block that is no wider than `width` needs.
std::array<unsigned, 3> block_for(std::int64_t width, unsigned widest) {
  const unsigned x = std::bit_ceil(static_cast<unsigned>(std::min<std::int64_t>(width, widest)));
  return {x, block_size / x, 1};
}

void launch_elements(Gpu& gpu, const char* entry, bool is_double, std::string_view more_prelude,
                     const auto& work) {
  const auto threads = block_for(work.cols, block_size);
  const std::int64_t across = std::min(divide_up(work.cols, threads[0]), most_blocks);
  const std::int64_t down = std::min(divide_up(work.rows, threads[1]), most_blocks / across);
  const std::string prelude =
      fmt::format("#define REAL {}\n{}", is_double ? "double" : "float", more_prelude);
  gpu.launch(gpu.kernel({"matrix/cuda/elements.cu", entry, prelude}),
             {.blocks = {static_cast<unsigned>(across), static_cast<unsigned>(down), 1}, .threads = threads},
             work);
}

void perform(Gpu& gpu, Device, const MapWork& work) {
  launch_elements(gpu, "map", work.in_double, fmt::format("#define FUNCTOR {}_op\n", op_infos[work.op].name),
                  work);
}

void perform(Gpu& gpu, Device, const RandomWork& work) {
  launch_elements(gpu, "draw", work.out.is_double, "", work);
}
void perform(Gpu& gpu, Device, const GatherWork& work) {
  launch_elements(gpu, "gather", work.out.is_double, "", work);
}

void perform(Gpu& gpu, Device device, const ReduceWork& work) {
  const bool along = work.in.col_stride <= work.in.row_stride;
  const auto threads = along ? block_for(work.cols, block_size) : block_for(work.rows, 32);
  const std::int64_t rows = threads[along ? 1 : 0], lanes = threads[along ? 0 : 1];
  const std::int64_t groups = std::min(divide_up(work.rows, rows), most_blocks);
  // Few, long rows are cut into parts, to fill the card.
  const std::int64_t parts =
      std::max<std::int64_t>(1, std::min<std::int64_t>(work.cols / (lanes * 32), 1024 / groups));
  const Kernel kernel = gpu.kernel({"matrix/cuda/reduce.cu", "reduce",
                                    fmt::format("#define REDUCTION {}\n", static_cast<int>(work.reduction))});
  const LaunchShape shape{.blocks = {static_cast<unsigned>(groups), static_cast<unsigned>(parts), 1},
                          .threads = threads};
  if (parts == 1) return gpu.launch(kernel, shape, work);

  const Buffer partials(device, work.rows * parts * 8);
  const ReduceWork second = second_pass(work, partials.data(), parts);
  gpu.launch(kernel, shape, ReduceWork{work.reduction, work.rows, work.cols, 1, second.in, work.in});
  perform(gpu, device, second);
}

void perform(Gpu& gpu, Device, const ProductWork& work) {
  // A row-major product is the column-major product of the transposes, in the other order.
  const auto leading = [](const View& view) {
    return view.col_stride == 1 ? view.row_stride : view.col_stride;
  };
  gpu.gemm({.is_double = work.out.is_double,
            .transpose_a = work.b.col_stride != 1,
            .transpose_b = work.a.col_stride != 1,
            .m = work.cols,
            .n = work.rows,
            .k = work.depth,
            .alpha = work.alpha,
            .beta = work.beta,
            .a = work.b.address,
            .lda = leading(work.b),
            .b = work.a.address,
            .ldb = leading(work.a),
            .c = work.out.address,
            .ldc = work.out.row_stride});
}

}  // namespace

void execute(Device device, const Work& work) {
  std::visit([&](const auto& kind) { perform(Gpu::get(device.index()), device, kind); }, work);
}

}  // namespace anymat::cuda
