#pragma once

#include <algorithm>
#include <cstdint>

#include "matrix/queue.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/watchdog.h"
#include "runtime/sizes.h"

namespace anymat::sparse {

/// How a kernel's items are spread over its blocks.
struct Spread {
  std::int64_t items, items_per_block;
  /// What memory moves for one, at most: that decides how many a launch may take under a watchdog.
  std::int64_t bytes_each;
  int threads;
  std::int64_t most_blocks = std::int64_t{1} << 30;
  /// The blocks' y.
  std::int64_t tiles = 1;
  std::int64_t shared_bytes = 0;
};

/// Runs a kernel whose arguments have `first` and `end` on all its items, after the device's pending work.
template <class Arguments>
void launch_over(Device device, const cuda::KernelSource& source, const Spread& spread, Arguments arguments) {
  if (spread.items == 0) return;
  cuda::Gpu& gpu = cuda::Gpu::get(device.index());
  const cuda::Kernel kernel = gpu.kernel(source);
  const std::int64_t most =
      cuda::items_per_launch(gpu.info(), spread.items,
                             static_cast<double>(spread.bytes_each * spread.tiles) * cuda::slow_card::byte);
  const auto in_order = Queue::of(device).drain();
  for (arguments.first = 0; arguments.first < spread.items; arguments.first = arguments.end) {
    arguments.end = std::min(spread.items, arguments.first + most);
    const std::int64_t blocks =
        std::min(spread.most_blocks, divide_up(arguments.end - arguments.first, spread.items_per_block));
    gpu.launch(kernel,
               {.blocks = {static_cast<unsigned>(blocks), static_cast<unsigned>(spread.tiles), 1},
                .threads = {static_cast<unsigned>(spread.threads), 1, 1},
                .shared_bytes = spread.shared_bytes,
                .starts_early = true},
               arguments);
  }
}

}  // namespace anymat::sparse
