// A thread takes a row. Its copy lies in local memory, where a warp's rows are interleaved. The prelude sets
// ELEMENT, and the PADDED width.

#include "learn/nmf/descent_shared.h"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;
using namespace anymat::learn;

extern "C" __global__ void __launch_bounds__(descent_threads) descend_rows(DescentArguments a) {
  wait_for_turn();
  const Int64 row = a.first + Int64{blockIdx.x} * descent_threads + threadIdx.x;
  if (row >= a.end) return;
  ELEMENT* const solution = static_cast<ELEMENT*>(a.solutions) + row * a.width;
  ELEMENT w[PADDED], targets[PADDED];
  for (int i = 0; i < PADDED; ++i) {
    w[i] = i < a.width ? solution[i] : 0;
    targets[i] = i < a.width ? static_cast<const ELEMENT*>(a.targets)[row * a.width + i] : 0;
  }
  descend<PADDED % panel == 0 ? panel : descent_block>(
      w, targets, static_cast<const ELEMENT*>(__builtin_assume_aligned(a.gram, 32)), PADDED, a);
  for (int i = 0; i < a.width; ++i) solution[i] = w[i];
}
