#include "ica/infomax/blocks_cuda.h"

#include <algorithm>

#include "matrix/queue.h"
#include "runtime/memory.h"
#include "runtime/sizes.h"
#include "runtime/text.h"

namespace anymat::ica {
namespace {

constexpr std::int64_t tile_bytes = 16 * 16 * 2;
// Past these counts of tile products in a thread block, cuBLAS on the whole card is faster.
constexpr std::int64_t most_products = 16'000, most_products_without_tensor_cores = 600;

}  // namespace

cuda::KernelSource BlockPlan::source(const char* entry) const {
  return {"ica/infomax/blocks.cu", entry,
          format_text("#define ARCH {}\n#define WARPS {}\n#define TILES {}\n#define SAMPLE_TILES {}\n"
                      "#define STAGED {}\n#define SHARED_BYTES {}\n",
                      arch, warps, tiles, sample_tiles, staged, shared_bytes)};
}

std::optional<BlockPlan> plan_blocks(const cuda::GpuInfo& gpu, std::int64_t size, std::int64_t block) {
  const std::int64_t tiles = divide_up(size, 16), sample_tiles = divide_up(block, 16);
  const std::int64_t products = 2 * tiles * (sample_tiles + tiles);
  if (!gpu.cooperative_launch ||
      products > (gpu.arch >= 75 ? most_products : most_products_without_tensor_cores)) {
    return std::nullopt;
  }
  // Few warps have more registers and meet sooner; many hide the loads of a long block better.
  const int warps = sample_tiles > 24 && tiles <= 16 ? 16 : 8;
  const std::int64_t splits = std::clamp<std::int64_t>(warps / tiles, 1, sample_tiles);
  const std::int64_t fixed_bytes =
      (2 * tiles + sample_tiles + 2 * std::max<std::int64_t>(1, (splits - 1) * tiles)) * tile_bytes +
      warps * 64;
  if (fixed_bytes + tile_bytes > gpu.shared_bytes) return std::nullopt;
  const std::int64_t staged = std::min(tiles, (gpu.shared_bytes - fixed_bytes) / (sample_tiles * tile_bytes));
  const std::int64_t packed_bytes = std::max<std::int64_t>(gpu.l2_bytes / 3, 4 << 20);
  return BlockPlan{
      .arch = gpu.arch,
      .warps = warps,
      .tiles = tiles,
      .sample_tiles = sample_tiles,
      .staged = staged,
      .shared_bytes = fixed_bytes + std::max<std::int64_t>(1, staged * sample_tiles) * tile_bytes,
      .blocks_per_launch =
          std::clamp<std::int64_t>(packed_bytes / (tiles * sample_tiles * tile_bytes), 1, 1024)};
}

bool try_run_blocks_cuda(const BlockPlan& plan, const BlockRun& run, const InfomaxState& state) {
  const Device device = state.all.device();
  cuda::Gpu& gpu = cuda::Gpu::get(device.index());
  const cuda::Kernel pack = gpu.kernel(plan.source("pack_blocks")),
                     train = gpu.kernel(plan.source("train_blocks"));
  const cuda::LaunchShape shape{.blocks = {static_cast<unsigned>(plan.tiles), 1, 1},
                                .threads = {static_cast<unsigned>(plan.warps) * 32, 1, 1},
                                .shared_bytes = plan.shared_bytes,
                                .cooperative = true};
  if (gpu.resident_blocks(train, shape) < plan.tiles) return false;

  const std::int64_t per_launch =
      divide_up(run.block_count, divide_up(run.block_count, plan.blocks_per_launch));
  const Buffer packed(device, per_launch * plan.sample_tiles * plan.tiles * tile_bytes);
  const Buffer exchange(device, 2 * plan.tiles * (plan.sample_tiles + 2 * plan.tiles) * tile_bytes);
  const Buffer barrier(device, sizeof(unsigned));
  const auto in_order = Queue::of(device).drain();
  for (std::int64_t done = 0; done < run.block_count; done += per_launch) {
    const std::int64_t count = std::min(per_launch, run.block_count - done);
    const BlockKernelArguments arguments{.samples = static_cast<const float*>(run.samples.address()),
                                         .state = static_cast<float*>(state.all.address()),
                                         .packed = packed.data(),
                                         .exchange = exchange.data(),
                                         .barrier = reinterpret_cast<unsigned*>(barrier.data()),
                                         .shuffle = run.shuffle(),
                                         .first_block = run.first_block + done,
                                         .block_count = static_cast<int>(count),
                                         .block = static_cast<int>(run.block),
                                         .size = static_cast<int>(state.size()),
                                         .rate = static_cast<float>(run.rate),
                                         .rule = run.rule};
    gpu.launch(pack,
               {.blocks = {static_cast<unsigned>(divide_up(count * plan.sample_tiles, 4)), 1, 1},
                .threads = {128, 1, 1}},
               arguments);
    gpu.launch(train, shape, arguments);
  }
  return true;
}

}  // namespace anymat::ica
