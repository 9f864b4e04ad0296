#include <bit>

#include "anymat/ops.h"
#include "anymat/reductions.h"
#include "learn/kmeans/arguments_shared.h"
#include "learn/kmeans/nearest.h"
#include "learn/launch.h"
#include "matrix/checks.h"
#include "runtime/text.h"

namespace anymat::learn {
namespace {

/// A slot of the search's ring also has a barrier and a counter.
int slot_bytes(int steps) { return steps * stage_step_bytes + 16; }

struct Tiles {
  Matrix tiles, sizes;
};

Tiles to_tiles(const Matrix& x, const Matrix& origin, const Matrix& scale, const SearchPlan& plan,
               bool are_centres) {
  const std::int64_t items = round_up(x.rows(), are_centres ? stage_centres : search_rows) / 16;
  const int depth = plan.steps * plan.chunks;
  Tiles out{Matrix::empty(items, std::int64_t{depth} * 128, DType::int32, x.device()),
            Matrix::empty(are_centres ? items : 16 * items, 2, DType::float32, x.device())};
  launch_over(x.device(), tiles_source(are_centres ? "tile_centres" : "tile_rows", plan.arch),
              {items, kmeans_threads / 32, std::int64_t{depth} * 256 * 6, kmeans_threads},
              TileArguments{.x = address_of<float>(x),
                            .origin = address_of<float>(origin),
                            .scale = address_of<float>(scale),
                            .rows = x.rows(),
                            .pitch = x.row_stride(),
                            .cols = static_cast<int>(x.cols()),
                            .depth = depth,
                            .tiles = address_of<unsigned>(out.tiles),
                            .sizes = address_of<Sizes>(out.sizes)});
  return out;
}

DistanceArguments distances_between(const Matrix& x, const Matrix& centres, const Matrix& labels) {
  return {.x = x.address(),
          .centres = centres.address(),
          .rows = x.rows(),
          .pitch = x.row_stride(),
          .cols = x.cols(),
          .count = static_cast<int>(centres.rows()),
          .labels = address_of<int>(labels)};
}

}  // namespace

SearchPlan plan_search(const cuda::GpuInfo& gpu, std::int64_t cols) {
  // More would not fit into the registers.
  constexpr int most_steps = 9;
  const std::int64_t depth = divide_up(cols + added_columns, 16), chunks = divide_up(depth, most_steps);
  const auto steps = static_cast<int>(divide_up(depth, chunks));
  return {gpu.arch, steps, static_cast<int>(chunks),
          gpu.arch == 90 ? static_cast<int>(gpu.shared_bytes / slot_bytes(steps)) : 0};
}

cuda::KernelSource search_source(const SearchPlan& plan) {
  return {"learn/kmeans/nearest.cu", "search",
          format_text("#define ARCH {}\n#define STEPS {}\n#define SLOTS {}\n#define ONE_CHUNK {}\n",
                      plan.arch, plan.steps, plan.slots, plan.chunks == 1)};
}

cuda::KernelSource tiles_source(const char* entry, int arch) {
  return {"learn/kmeans/tiles.cu", entry, format_text("#define ARCH {}\n", arch)};
}

cuda::KernelSource distances_source(const char* entry, DType dtype, bool is_aligned) {
  return {"learn/kmeans/distances.cu", entry,
          format_text("#define ELEMENT {}\n#define ALIGNED {}\n", element_type(dtype), is_aligned)};
}

void distances_cuda(const Matrix& x, const Matrix& centres, const Matrix& labels, const Matrix& out) {
  DistanceArguments arguments = distances_between(x, centres, labels);
  arguments.distances = out.address();
  launch_over(x.device(),
              distances_source("measure", x.dtype(), has_aligned_rows(x) && has_aligned_rows(centres)),
              {x.rows(), kmeans_threads / distance_lanes, 16 * x.cols(), kmeans_threads}, arguments);
}

bool try_nearest_cuda(const Matrix& x, const Centres& centres, SearchMemory& memory, const Matrix& labels) {
  const Device device = x.device();
  const cuda::GpuInfo& gpu = cuda::Gpu::get(device.index()).info();
  if (gpu.arch < 75 || x.dtype() != DType::float32 || x.cols() > 1 << 20) return false;
  const SearchPlan plan = plan_search(gpu, x.cols());
  if (is_omitted(memory.tiles)) {
    // Any factor gives right results; this one leaves float16 room on both sides.
    const Matrix some = x.slice_rows(0, x.rows(), divide_up(x.rows(), 256));
    memory.scale = 128 / maximum(mean(norm(some - centres.origin, Axis::cols)), 1e-30);
    const Tiles rows = to_tiles(x, centres.origin, memory.scale, plan, false);
    memory.tiles = rows.tiles, memory.sizes = rows.sizes;
  }
  const Tiles own = to_tiles(centres.values, centres.origin, memory.scale, plan, true);
  const Matrix doubts = Matrix::empty(x.rows(), 4, DType::int32, device);
  const std::int64_t count = centres.values.rows(), padded = round_up(count, stage_centres);
  const auto cell_bits = static_cast<int>(std::bit_width<std::uint64_t>(padded / cell_centres - 1));
  const int group_bits = std::max(cell_bits - 8, 0);
  launch_over(device, search_source(plan),
              {.items = divide_up(x.rows(), search_rows),
               .items_per_block = 1,
               .bytes_each = 12 * padded * (x.cols() + 16),
               .threads = search_threads,
               .most_blocks = gpu.multiprocessors,
               .shared_bytes = std::int64_t{plan.slots} * slot_bytes(plan.steps)},
              SearchArguments{.row_tiles = address_of<unsigned>(memory.tiles),
                              .centre_tiles = address_of<unsigned>(own.tiles),
                              .row_sizes = address_of<Sizes>(memory.sizes),
                              .centre_sizes = address_of<Sizes>(own.sizes),
                              .rows = x.rows(),
                              .chunks = plan.chunks,
                              .count = static_cast<int>(count),
                              .cell_bits = cell_bits,
                              .group_bits = group_bits,
                              .labels = address_of<int>(labels),
                              .doubts = address_of<Doubt>(doubts)});
  DistanceArguments arguments = distances_between(x, centres.values, labels);
  arguments.group_bits = group_bits, arguments.doubts = address_of<Doubt>(doubts);
  launch_over(device,
              distances_source("recheck", x.dtype(), has_aligned_rows(x) && has_aligned_rows(centres.values)),
              {divide_up(x.rows(), 32), recheck_threads / 32, 32 * count * (x.cols() + 16), recheck_threads},
              arguments);
  return true;
}

}  // namespace anymat::learn
