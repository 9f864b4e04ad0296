#pragma once

#include "matrix/call_shared.h"

namespace anymat::nets {

/// A thread block takes this many sums, and of each this many columns.
constexpr int sums_per_block = 8, cols_per_block = 128;

template <class T>
struct RowSumArguments {
  const T* values;
  Int64 row_stride;
  /// As in SumTables.
  const int *starts, *rows;
  /// Contiguous.
  T* sums;
  int count, cols;
};

}  // namespace anymat::nets
