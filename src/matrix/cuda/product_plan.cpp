#include "matrix/cuda/product_plan.h"

#include <algorithm>
#include <bit>

#include "runtime/sizes.h"
#include "runtime/text.h"

namespace anymat::cuda {

std::optional<LaunchShape> plan_product(const GpuInfo& gpu, const Call& call) {
  constexpr std::int64_t side = 32, slice = 16;
  // What a multiprocessor gets through in about the time that cuBLAS takes to be called.
  constexpr std::int64_t most_slices = 70;
  const std::int64_t across = divide_up(call.cols, side), down = divide_up(call.rows, side),
                     slices = divide_up(call.depth, slice);
  const std::int64_t blocks_each = divide_up(across * down, gpu.multiprocessors);
  const bool of_vector = (call.rows == 1 || call.cols == 1) && slices > 32;
  if (call.action.type != DType::float32 || of_vector || blocks_each * (slices + 3) > most_slices)
    return std::nullopt;
  const auto warps = std::bit_floor(
      static_cast<unsigned>(std::clamp<std::int64_t>(std::min(slices, 16 / blocks_each), 1, 8)));
  return LaunchShape{.blocks = {static_cast<unsigned>(across), static_cast<unsigned>(down), 1},
                     .threads = {32, warps, 1},
                     .shared_bytes = warps * side * side * 4};
}

KernelSource product_source(bool a_along_depth, bool b_along_depth) {
  return {"matrix/cuda/product.cu", "multiply",
          format_text("#define A_ALONG_DEPTH {}\n#define B_ALONG_DEPTH {}\n", a_along_depth, b_along_depth)};
}

}  // namespace anymat::cuda
