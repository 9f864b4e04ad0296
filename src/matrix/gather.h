#pragma once

#include "anymat/matrix.h"
#include "matrix/queue.h"

namespace anymat {

/// Fills `out`, which has x's columns and device and does not overlap it, with the rows of x at
/// places `first` and on of a shuffle of them.
inline void gather_shuffled_rows(const Matrix& x, const Shuffle& shuffle, std::int64_t first,
                                 const Matrix& out) {
  Queue::of(x.device())
      .push(GatherWork{shuffle, first, out.rows(), out.cols(), view_of(out), view_of(x)}, {&out, &x});
}

}  // namespace anymat
