#pragma once

#include "matrix/call_shared.h"

namespace anymat::nets {

constexpr int linear_threads = 512, outputs_per_warp = 4;

/// A linear layer with few outputs. All is contiguous, and has fewer than 2^31 elements.
template <class T>
struct LinearArguments {
  /// The bias may be null.
  const T *x, *weight, *bias;
  /// The result; backwards, its gradient.
  T* y;
  T *of_x, *of_weight, *of_bias;
  int rows, inputs, outputs;

  constexpr int warps_per_row() const { return (outputs + outputs_per_warp - 1) / outputs_per_warp; }
  /// Backwards, these thread blocks come first. Each takes one output and 32 inputs, of which the bias is the
  /// last.
  constexpr int weight_blocks() const { return outputs * (inputs / 32 + 1); }
};

}  // namespace anymat::nets
