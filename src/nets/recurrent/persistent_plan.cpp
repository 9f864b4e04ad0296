#include <algorithm>
#include <cmath>

#include "nets/recurrent/persistent.h"
#include "nets/recurrent/products.h"
#include "runtime/cuda/watchdog.h"
#include "runtime/text.h"

namespace anymat::recurrent {
namespace {

static_assert(narrow_block(1) == Tiling::chunk);

/// Four registers each, out of a thread's 255. More sequences need more for their sums.
constexpr int most_held_for_8 = 32, most_held_for_16 = 24;

// Estimates of a multiprocessor's cycles, and of what it gets through in one.
constexpr double fixed_cycles = 1200;
constexpr double operand_bytes_per_cycle = 24, shared_bytes_per_cycle = 128, multiplications_per_cycle = 2400;
/// On the slowest cards that have these tensor cores, with other work on the display.
constexpr double slow_cycle_seconds = 10e-9;

/// For a thread block to take `width` sequences through a step.
double cycles_of(const Tiling& tiling) {
  double cycles = (tiling.fragments() - tiling.held()) * Tiling::fragment_bytes / shared_bytes_per_cycle;
  for (int phase = 0; phase < tiling.cell.phases; ++phase) {
    const double terms = tiling.depth_chunks(phase) * Tiling::chunk, sums = tiling.tiles(phase) * 16;
    cycles += fixed_cycles +
              tiling.width * (terms * 2 / operand_bytes_per_cycle + terms * sums / multiplications_per_cycle +
                              sums * Tiling::warps * 8 / shared_bytes_per_cycle);
  }
  return cycles;
}

}  // namespace

OperandFormat operand_format(Cell cell, bool backward) {
  // float16 has three more bits, but only a bounded h is safe within its range.
  return backward || cell == Cell::rnn_relu ? OperandFormat{"Bfloat16", "bf16"}
                                            : OperandFormat{"Float16", "f16"};
}

cuda::KernelSource PersistentPlan::source(const char* entry) const {
  const OperandFormat format = operand_format(cell, tiling.backward);
  return {"nets/recurrent/persistent.cu", entry,
          define_cell(cell) + define_work(tiling.backward) +
              format_text("#define TILING {}, {}, {}, {}, {}\n#define FORMAT {}\n#define MMA_TYPE \"{}\"\n",
                          tiling.backward, tiling.size, tiling.units, tiling.width, tiling.most_held,
                          format.name, format.in_ptx)};
}

cuda::LaunchShape PersistentPlan::shape() const {
  return {.blocks = {static_cast<unsigned>(tiling.unit_blocks()), static_cast<unsigned>(groups),
                     static_cast<unsigned>(directions)},
          .threads = {Tiling::threads, 1, 1},
          .shared_bytes = tiling.shared_bytes(),
          .cooperative = true};
}

std::optional<PersistentPlan> plan_persistent(const cuda::GpuInfo& gpu, const Options& options,
                                              std::int64_t sequences, bool backward) {
  if (gpu.arch < 80 || !gpu.cooperative_launch) return std::nullopt;
  const int directions = options.direction == Direction::both ? 2 : 1;
  const auto size = static_cast<int>(options.hidden_size);
  std::optional<PersistentPlan> best;
  double least = HUGE_VAL;
  const auto consider = [&](const Tiling& tiling, int together) {
    const std::int64_t room = gpu.multiprocessors / (tiling.unit_blocks() * together);
    if (room == 0 || tiling.shared_bytes() > gpu.shared_bytes) return;
    const std::int64_t slices = divide_up(sequences, tiling.width), turns = divide_up(slices, room);
    const double step_cycles = static_cast<double>(turns) * cycles_of(tiling);
    if (step_cycles * directions / together >= least) return;
    least = step_cycles * directions / together;
    const double stages =
        gpu.watchdog ? cuda::longest_launch_seconds / slow_cycle_seconds / step_cycles : 1e8;
    best = {options.cell, tiling, static_cast<int>(std::min(slices, room)), together,
            static_cast<int>(std::max(stages, 1.0))};
  };
  for (int together = directions; together >= 1; --together) {
    for (const int units : {16, 32}) {
      consider({shape_of(options.cell), backward, size, units, 8, most_held_for_8}, together);
      consider({shape_of(options.cell), backward, size, units, 16, most_held_for_16}, together);
    }
  }
  return best;
}

}  // namespace anymat::recurrent
