#pragma once

// Sweeps in one launch, with 16-bit products on tensor cores.

#include <optional>

#include "nets/recurrent/pass.h"
#include "nets/recurrent/persistent_shared.h"

namespace anymat::recurrent {

/// Its struct in narrow.cuh, and its name in PTX.
struct OperandFormat {
  const char *name, *in_ptx;
};
OperandFormat operand_format(Cell cell, bool backward);

struct PersistentPlan {
  Cell cell;
  Tiling tiling;
  /// Of sequences, which different thread blocks take.
  int groups;
  /// 1, or 2 if a launch has room for both directions.
  int directions;
  int stages_per_launch;

  cuda::KernelSource source(const char* entry) const;
  cuda::LaunchShape shape() const;
};

/// Nothing if the weights do not fit on the card's multiprocessors. Lengths play no part, and all batch sizes
/// together have at most four tilings.
std::optional<PersistentPlan> plan_persistent(const cuda::GpuInfo& gpu, const Options& options,
                                              std::int64_t sequences, bool backward);

/// Of a forward pass. If it is to `keep` activations, its backward pass must fit too.
bool can_persist(const Pass& pass, bool keep);
void run_persistent(const Pass& pass);
/// Whether a backward pass sends its gradients between thread blocks through the slots.
bool exchanges_through_slots(const Pass& pass);

}  // namespace anymat::recurrent
