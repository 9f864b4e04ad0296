// Short runs of rows are summed in the data's type, and the runs in float64. The prelude sets ELEMENT.

#include "learn/moments/arguments_shared.h"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;
using namespace anymat::learn;

extern "C" __global__ void __launch_bounds__(moments_threads, 4) column_sums(ColumnSumArguments a) {
  wait_for_turn();
  constexpr int run = 64 / sizeof(ELEMENT);
  const Int64 item = a.first + Int64{blockIdx.x} * moments_threads + threadIdx.x;
  if (item >= a.end) return;
  const Int64 part = item / a.cols, col = item % a.cols;
  const ELEMENT origin = static_cast<const ELEMENT*>(a.origin)[col];
  const ELEMENT* x = static_cast<const ELEMENT*>(a.x) + part * a.pitch + col;
  const auto* const weights = static_cast<const ELEMENT*>(a.weights);
  double sum = 0, squares = 0;
  for (Int64 row = part; row < a.rows; row += run * a.parts) {
    ELEMENT values[run], run_sum = 0, run_squares = 0;
#pragma unroll
    for (int r = 0; r < run; ++r, x += a.parts * a.pitch)
      values[r] = row + r * a.parts < a.rows ? *x : origin;
#pragma unroll
    for (int r = 0; r < run; ++r) {
      const ELEMENT gap = values[r] - origin;
      const ELEMENT weighted = weights != nullptr && gap != 0 ? gap * weights[row + r * a.parts] : gap;
      run_sum += weighted, run_squares = fma(weighted, gap, run_squares);
    }
    sum += run_sum, squares += run_squares;
  }
  a.sums[2 * part * a.cols + col] = sum, a.sums[(2 * part + 1) * a.cols + col] = squares;
}
