#pragma once

// What the queue holds: checked calls, reduced to plain numbers. The GPU's kernels take them as they are.

#include "matrix/random_shared.h"
#include "matrix/view_shared.h"

namespace anymat {

/// out = op(in...), element by element. Columns are the direction in which `out` is densest.
struct MapWork {
  int op;
  bool in_double;
  long long rows, cols;
  View out, in[3];
};

enum class Reduction : unsigned char { sum, max, min };

/// out[row] = scale * the reduction of that row of `in`.
struct ReduceWork {
  Reduction reduction;
  long long rows, cols;
  double scale;
  View out, in;
};

/// The work that reduces the rows x parts partial results of a first pass.
constexpr ReduceWork second_pass(const ReduceWork& work, void* partials, long long parts) {
  return {work.reduction, work.rows, parts, work.scale, work.out, View{partials, 1, work.rows, 0, true}};
}

/// out = alpha * a * b + beta * out, all of one type. Each view has a stride of 1; that of `out` is by rows.
struct ProductWork {
  long long rows, cols, depth;
  double alpha, beta;
  View out, a, b;
};

struct RandomWork {
  bool normal;
  unsigned long long seed, stream;
  long long rows, cols;
  View out;
};

/// Row r of `out` becomes row shuffle(first + r) of `in`.
struct GatherWork {
  Shuffle shuffle;
  long long first, rows, cols;
  View out, in;
};

}  // namespace anymat
