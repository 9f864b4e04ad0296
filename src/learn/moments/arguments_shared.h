#pragma once

#include "matrix/call_shared.h"

namespace anymat::learn {

constexpr int moments_threads = 256, scatter_side = 128;

/// How many steps of 16 rows a block of scatter.cu takes at a turn, and how many blocks a multiprocessor
/// holds.
constexpr int scatter_steps(bool is_hopper) { return is_hopper ? 2 : 1; }
constexpr int scatter_blocks(bool is_hopper) { return is_hopper ? 1 : 2; }

/// An item of column_sums.cu is a column, in one of the parts that the rows are dealt out to.
struct ColumnSumArguments {
  Int64 first{}, end{};
  const void *x{}, *origin{}, *weights{};
  Int64 rows{}, cols{}, pitch{}, parts{};
  double* sums{};
};

/// An item of scatter.cu is a square of the lower triangle, for one part of the rows.
struct ScatterArguments {
  Int64 first{}, end{};
  const float *x{}, *origin{}, *scales{};
  Int64 rows{}, pitch{};
  int cols{}, squares{}, part_rows{};
  /// A whole matrix for each part.
  float* sums{};
};

}  // namespace anymat::learn
