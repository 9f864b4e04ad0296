#pragma once

#include "matrix/random_shared.h"

namespace anymat::ica {

/// Both kinds of Infomax as one rule. With u = W x + b, y = tanh(slope u) and z = signs y + linear u:
/// W += rate (block I - z u') W, and b -= rate bias_gain sum(y).
struct InfomaxRule {
  static constexpr InfomaxRule extended() { return {1, 1, 2}; }
  static constexpr InfomaxRule logistic() { return {0.5, 0, 1}; }

  float slope, linear, bias_gain;
};

/// The argument of both kernels in blocks.cu.
struct BlockKernelArguments {
  const float* samples;
  /// As InfomaxState lays it out.
  float* state;
  /// float16 tiles: the shuffled samples, and what the thread blocks hand each other.
  void *packed, *exchange;
  unsigned* barrier;
  Shuffle shuffle;
  long long first_block;
  int block_count, block, size;
  float rate;
  InfomaxRule rule;
};

}  // namespace anymat::ica
