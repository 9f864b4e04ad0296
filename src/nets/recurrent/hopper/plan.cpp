#include "nets/recurrent/hopper/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "nets/recurrent/persistent.h"
#include "runtime/sizes.h"
#include "runtime/text.h"

namespace anymat::recurrent {
namespace {

/// With as many buffers as fit, if that is enough.
std::optional<HopperTiling> tiling_for(const cuda::GpuInfo& gpu, const Options& options, bool backward,
                                       int width) {
  HopperTiling tiling{.cell = shape_of(options.cell),
                      .backward = backward,
                      .size = static_cast<int>(options.hidden_size),
                      .width = width,
                      .multiplier_registers = width == 32 ? 192 : 184,
                      .most_held = 16,
                      .buffers = 8,
                      .most_part = HopperTiling::largest_cluster};
  if (tiling.is_relayed()) {
    tiling.multiplier_registers = options.peepholes ? 184 : 200;
    tiling.most_held = (tiling.multiplier_registers - 48) / 8;
    tiling.most_part = width <= 16 ? 8 : 4;
  }
  while (tiling.buffers > 0 && tiling.shared_bytes() > gpu.shared_bytes) --tiling.buffers;
  return tiling.buffers >= 2 ? std::optional(tiling) : std::nullopt;
}

/// A multiprocessor's cycles for one step, as timed on an H200.
double cycles_of(const HopperTiling& tiling, std::int64_t seats) {
  const double width = tiling.width, slices = static_cast<double>(divide_up(seats, tiling.width));
  const double products =
      4 * (tiling.held() * std::max(14.0, 0.53 * width) + tiling.spilled() * (17 + width / 4));
  const double turns = static_cast<double>(divide_up(tiling.width, tiling.seats_per_turn()));
  const double finishing = turns * (1130 + 130 * tiling.thread_units()),
               travel = tiling.is_relayed() ? 2000 : 500;
  return std::max(products + finishing - 700 + travel, slices * std::max(products + 200, finishing));
}

}  // namespace

cuda::KernelSource HopperPlan::source(bool is_aligned) const {
  const OperandFormat format = operand_format(cell, tiling.backward);
  std::vector<int> sums(tiling.width / 2);
  std::iota(sums.begin(), sums.end(), 0);
  std::string prelude = define_cell(cell) + define_work(tiling.backward);
  prelude +=
      format_text("#define TILING {}, {}, {}, {}, {}, {}, {}\n", tiling.backward, tiling.size, tiling.width,
                  tiling.multiplier_registers, tiling.most_held, tiling.buffers, tiling.most_part);
  prelude +=
      format_text("#define PEEPHOLES {}\n#define ALIGNED {}\n#define DIRECTIONS {}\n#define FORMAT {}\n",
                  peepholes, is_aligned, directions, format.name);
  prelude += format_text("#define WGMMA \"wgmma.mma_async.sync.aligned.m64n{}k16.f32.{}.{} {{%{}}}\"\n",
                         tiling.width, format.in_ptx, format.in_ptx, fmt::join(sums, ", %"));
  return {"nets/recurrent/hopper/sweep.cu", "sweep", prelude};
}

cuda::LaunchShape HopperPlan::shape() const {
  return {.blocks = {static_cast<unsigned>(tiling.blocks()), static_cast<unsigned>(groups),
                     static_cast<unsigned>(directions)},
          .threads = {HopperTiling::threads, 1, 1},
          .shared_bytes = tiling.shared_bytes(),
          .cooperative = tiling.is_relayed(),
          .cluster = static_cast<unsigned>(tiling.cluster())};
}

std::optional<HopperPlan> plan_for_hopper(const cuda::GpuInfo& gpu, const RoomForClusters& room,
                                          const Options& options, std::int64_t sequences, bool backward) {
  if (!gpu.is_hopper || gpu.watchdog || shape_of(options.cell).phases > 1 ||
      sequences > HopperArguments::most_sequences)
    return std::nullopt;
  const int directions = options.direction == Direction::both ? 2 : 1;
  std::optional<HopperPlan> best;
  double least = HUGE_VAL;
  for (const int width : {8, 16, 24, 32}) {
    const auto tiling = tiling_for(gpu, options, backward, width);
    if (!tiling || (tiling->is_relayed() && !gpu.cooperative_launch)) continue;
    for (int together = directions; together >= 1; --together) {
      const std::int64_t at_once = room(tiling->cluster()) / (tiling->blocks() * together);
      if (at_once == 0) continue;
      // Groups that are single clusters need not all run at once.
      const std::int64_t waves = divide_up(sequences, at_once * tiling->most_slices() * width);
      const std::int64_t groups = std::min<std::int64_t>(waves * at_once, sequences),
                         seats = divide_up(sequences, groups);
      const double cycles = cycles_of(*tiling, seats) * static_cast<double>(waves) * directions / together;
      if ((waves > 1 && tiling->is_relayed()) || cycles >= least) continue;
      least = cycles;
      best = {options.cell,
              options.peepholes,
              *tiling,
              static_cast<int>(groups),
              static_cast<int>(divide_up(seats, width)),
              together};
    }
  }
  return best;
}

}  // namespace anymat::recurrent
