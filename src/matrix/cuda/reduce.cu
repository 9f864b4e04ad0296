// The prelude sets REDUCTION. Block (x, y) reduces part y of some rows into column y of the result.

#include "matrix/reduce_shared.h"

using namespace anymat;

extern "C" __global__ void reduce(ReduceWork work) {
  constexpr Reduction reduction = static_cast<Reduction>(REDUCTION);
  __shared__ double results[256];
  // Neighbouring threads take neighbouring elements, whichever way the rows lie.
  const bool along = work.in.col_stride <= work.in.row_stride;
  const int rows = along ? blockDim.y : blockDim.x, lanes = along ? blockDim.x : blockDim.y;
  const int lane = along ? threadIdx.x : threadIdx.y, lane_step = along ? 1 : blockDim.x;
  const int slot = threadIdx.y * blockDim.x + threadIdx.x;

  for (long long first = static_cast<long long>(blockIdx.x) * rows; first < work.rows;
       first += gridDim.x * rows) {
    const long long row = first + (along ? threadIdx.y : threadIdx.x);
    double result = neutral<reduction>();
    for (long long col = blockIdx.y * lanes + lane; row < work.rows && col < work.cols;
         col += gridDim.y * lanes) {
      result = combine<reduction>(result, work.in.load<double>(row, col));
    }
    results[slot] = result;
    for (int half = lanes / 2; half > 0; half /= 2) {
      __syncthreads();
      if (lane < half) results[slot] = result = combine<reduction>(result, results[slot + half * lane_step]);
    }
    if (lane == 0 && row < work.rows) work.out.store(row, blockIdx.y, result * work.scale);
    __syncthreads();
  }
}
