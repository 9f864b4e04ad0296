#pragma once

#include "matrix/call_shared.h"

namespace anymat::recurrent {

/// Each thread writes this many 16-bit numbers, and rows are padded to it, as tensor cores need.
constexpr int narrow_piece = 8;

struct NarrowArguments {
  const float* from;
  void* to;
  Int64 pitch, cols, pieces_across;
  /// Of the result. Each `block` rows become `padded_block`.
  int rows, block, padded_block;
  /// Otherwise to bfloat16.
  bool to_float16;
};

struct RecodeArguments {
  const void* from;
  void* to;
  Int64 pieces;
};

/// An item is a row of x, or after those one of the weights.
struct MendArguments {
  struct Side {
    const float* values;
    Int64 rows, pitch;
  };

  Int64 first{}, end{};
  Side x{}, weights{};
  Int64 depth{};
  int units{};
  void* product{};
  Int64 pitch{};
};

}  // namespace anymat::recurrent
