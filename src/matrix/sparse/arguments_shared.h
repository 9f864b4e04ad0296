#pragma once

#include "matrix/sparse/pieces_shared.h"

// The arguments of the kernels in this folder. A launch takes the items from `first` to `end`.

namespace anymat::sparse {

/// Of all kernels but those of rows.cuh.
constexpr int block_threads = 256;
/// What a block of these kernels takes.
constexpr int items_per_thread = 8, keys_per_tile = 16 * block_threads,
              keys_per_histogram = 32 * block_threads;
constexpr int digit_bits = 8, digits = 1 << digit_bits;

constexpr int head_threads = 128, multiply_tail_threads = 1024, sample_tail_threads = 512;

/// Where a warp holds only one or two dense rows, it would be slow to add a long row's tails. So each aligned
/// run of so many is added beforehand.
constexpr int tails_per_run = 16;
constexpr bool merges_runs(int lanes) { return lanes >= 16; }

/// arrange.cu
struct MoveArguments {
  Offset first{}, end{};
  const void *from{}, *places{};
  const Offset* offsets{};
  Offset rows{}, cols{};
  void* out{};
  int element_bytes{}, place_bytes{};
};

/// An item is a pack of the result.
struct RoundArguments {
  Offset first{}, end{};
  const float* from{};
  void* out{};
  Offset pitch{};
  int cols{}, packs{};
};

struct MarkArguments {
  Offset first{}, end{};
  Pieces pieces{};
  Offset rows{}, cols{};
  int *chunk_rows{}, *keys{};
};

struct CountArguments {
  Offset first{}, end{};
  const void* keys{};
  int key_bytes{}, count{};
  unsigned long long* out{};
};

/// sort.cu: one pass, on the digit at `shift`.
struct SortArguments {
  Offset first{}, end{};
  const int* keys{};
  /// Null in the first pass, where each key is at its own place.
  const void* places{};
  int* sorted_keys{};
  void* sorted_places{};
  /// digits x tiles, then each digit's total.
  Offset* table{};
  Offset* offsets{};
  Offset count{}, tiles{};
  int shift{}, place_bytes{};
};

/// A row-major matrix. Sizes count packs.
struct DenseArgument {
  const void* address{};
  int pitch{}, width{};
};

/// multiply.cu and sample.cu
struct RowArguments {
  Offset first{}, end{};
  Pieces pieces{};
  const void* values{};
  DenseArgument left{}, right{};
  void *out{}, *tail_sums{};
  Offset out_pitch{};
  int out_width{};
  bool out_is_aligned{};
  double alpha{}, beta{};
};

}  // namespace anymat::sparse
