#pragma once

// The includer provides log, sqrt and cos: <cmath> on the host, while NVRTC has them built in.

#include "matrix/work_shared.h"

namespace anymat {

/// Fills one element. Normal draws use the Box-Muller transform.
template <class T>
void draw_element(const RandomWork& work, long long row, long long col) {
  const RandomWords bits = philox(work.seed, work.stream, row * work.cols + col);
  T value = unit_interval<T>(bits.word[0], bits.word[1]);
  if (work.normal) {
    const T angle = T(6.283185307179586) * unit_interval<T>(bits.word[2], bits.word[3]);
    value = static_cast<T>(sqrt(T(-2) * log(value)) * cos(angle));
  }
  work.out.store(row, col, value);
}

}  // namespace anymat
