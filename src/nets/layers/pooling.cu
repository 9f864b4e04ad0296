// A thread block for each sequence and range of columns. The prelude sets ELEMENT.

#include "matrix/cuda/launch_order.cuh"
#include "nets/layers/pooling_shared.h"

using namespace anymat;
using Element = ELEMENT;

extern "C" __global__ void find_maxima(nets::MaximaArguments<Element> arguments) {
  wait_for_turn();
  const Int64 cols = arguments.cols, begin = arguments.offsets[blockIdx.x],
              end = arguments.offsets[blockIdx.x + 1];
  for (Int64 col = blockIdx.y * blockDim.x + threadIdx.x; col < cols; col += gridDim.y * blockDim.x) {
    Element best = 0;
    int found = -1;
#pragma unroll 8
    for (Int64 row = begin; row < end; ++row) {
      const Element value = arguments.values[row * cols + col];
      if (row == begin || nets::beats(value, best)) {
        best = value;
        found = static_cast<int>(row);
      }
    }
    arguments.maxima[blockIdx.x * cols + col] = best;
    arguments.rows[blockIdx.x * cols + col] = found;
  }
}

extern "C" __global__ void spread_maxima(nets::MaximaArguments<Element> arguments) {
  wait_for_turn();
  const Int64 cols = arguments.cols, begin = arguments.offsets[blockIdx.x],
              end = arguments.offsets[blockIdx.x + 1];
  for (Int64 col = blockIdx.y * blockDim.x + threadIdx.x; col < cols; col += gridDim.y * blockDim.x) {
    const Element best = arguments.maxima[blockIdx.x * cols + col];
    const int found = arguments.rows[blockIdx.x * cols + col];
    for (Int64 row = begin; row < end; ++row) arguments.values[row * cols + col] = row == found ? best : 0;
  }
}
