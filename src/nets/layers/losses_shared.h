#pragma once

#include "matrix/call_shared.h"

namespace anymat::nets {

template <class T>
struct CrossEntropyArguments {
  const T* scores;
  Int64 row_stride, cols;
  const int* classes;
  /// Contiguous: a loss for each row and, unless it is null, that loss's gradient.
  T *losses, *slopes;
};

}  // namespace anymat::nets
