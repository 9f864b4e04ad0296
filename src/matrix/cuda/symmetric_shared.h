#pragma once

#include "matrix/call_shared.h"

namespace anymat {

constexpr int reduction_threads = 256;

/// For both kernels of symmetric.cu. The matrices are contiguous, and as in matrix/symmetric.h.
struct ReflectionArguments {
  Int64 first{}, end{};
  int size{};
  /// `images` has two rows, and `arrivals` starts at 0.
  double *matrix{}, *images{};
  unsigned* arrivals{};
  double *reflectors{}, *diagonal{}, *beside{}, *strengths{};
  /// An item of `reflect` is one of these rows.
  double* vectors{};
};

}  // namespace anymat
