#pragma once

#include <span>

#include "runtime/cpu/isa.h"
#include "runtime/cuda/gpu.h"
#include "train/optimizer_shared.h"

namespace anymat::train {

/// Takes a step for all rows of a parameter in float32, and works out the gradient on the way.
struct OwnStep {
  virtual ~OwnStep() = default;
  virtual void take(const Rule<float>& rule, const Slot<float>& slot) const = 0;
};

// The caller holds the device's queue.

template <cpu::Isa, class T>
void step_simd(const Rule<T>& rule, std::span<const Slot<T>> slots);

cuda::KernelSource step_source(DType dtype);

}  // namespace anymat::train
