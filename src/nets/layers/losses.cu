// A thread block for each row. The prelude sets ELEMENT.

#include "matrix/cuda/across.cuh"
#include "matrix/cuda/launch_order.cuh"
#include "nets/layers/losses_shared.h"

using namespace anymat;
using namespace anymat::nets;
using Element = ELEMENT;

extern "C" __global__ void __launch_bounds__(1024) cross_entropy(CrossEntropyArguments<Element> all) {
  wait_for_turn();
  const Element* const scores = all.scores + blockIdx.x * all.row_stride;
  const int wanted = all.classes[blockIdx.x];
  Element top = scores[0], total = 0;
#pragma unroll 4
  for (Int64 col = threadIdx.x; col < all.cols; col += blockDim.x) top = Largest::of(top, scores[col]);
  top = across_block<Largest>(top);
#pragma unroll 4
  for (Int64 col = threadIdx.x; col < all.cols; col += blockDim.x) total += exp(scores[col] - top);
  total = across_block<Sum>(total);
  if (threadIdx.x == 0) all.losses[blockIdx.x] = log(total) - (scores[wanted] - top);
  if (all.slopes == nullptr) return;
#pragma unroll 4
  for (Int64 col = threadIdx.x; col < all.cols; col += blockDim.x)
    all.slopes[blockIdx.x * all.cols + col] = exp(scores[col] - top) / total - (col == wanted ? 1 : 0);
}
