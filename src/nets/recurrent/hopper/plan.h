#pragma once

// Sweeps in one launch on Hopper, with wgmma and clusters.

#include <functional>
#include <optional>

#include "nets/recurrent/hopper/tiling_shared.h"
#include "nets/recurrent/pass.h"

namespace anymat::recurrent {

struct HopperPlan {
  Cell cell;
  bool peepholes;
  HopperTiling tiling;
  /// Of sequences, and the most slices in one.
  int groups, slices;
  /// 1, or 2 if a launch has room for both directions.
  int directions;

  /// `is_aligned`: every row of floats starts at a multiple of 16 bytes.
  cuda::KernelSource source(bool is_aligned) const;
  cuda::LaunchShape shape() const;
};

/// How many thread blocks the card runs at once in clusters of a size, one on a multiprocessor.
using RoomForClusters = std::function<std::int64_t(int)>;

/// Nothing for other cards, cells of two phases, weights that do not fit, and batches of thousands on large
/// layers. Lengths play no part.
std::optional<HopperPlan> plan_for_hopper(const cuda::GpuInfo& gpu, const RoomForClusters& room,
                                          const Options& options, std::int64_t sequences, bool backward);

}  // namespace anymat::recurrent
