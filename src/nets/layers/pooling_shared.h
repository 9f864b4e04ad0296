#pragma once

#include "matrix/call_shared.h"

namespace anymat::nets {

/// The largest element of each column of each sequence, and its first row. An empty one gets 0 and -1.
template <class T>
struct MaximaArguments {
  /// All contiguous.
  T* values;
  const Int64* offsets;
  T* maxima;
  int* rows;
  Int64 cols;
};

/// A NaN wins, as in NumPy.
template <class T>
bool beats(T value, T best) {
  return !(value <= best) && best == best;  // NOLINT(misc-redundant-expression)
}

}  // namespace anymat::nets
