// A small linear layer with few outputs, in one launch each way. The prelude sets ELEMENT.

#include "matrix/cuda/across.cuh"
#include "matrix/cuda/launch_order.cuh"
#include "nets/layers/linear_shared.h"

using namespace anymat;
using namespace anymat::nets;
using Element = ELEMENT;

constexpr int warps = linear_threads / 32;

/// A warp for each few outputs of a row.
extern "C" __global__ void __launch_bounds__(linear_threads) linear_forward(LinearArguments<Element> all) {
  wait_for_turn();
  const int place = blockIdx.x * warps + threadIdx.x / 32, lane = threadIdx.x % 32;
  const int row = place / all.warps_per_row(), first = place % all.warps_per_row() * outputs_per_warp;
  if (row >= all.rows) return;
  Element totals[outputs_per_warp] = {};
#pragma unroll 4
  for (int input = lane; input < all.inputs; input += 32) {
#pragma unroll
    for (int i = 0; i < outputs_per_warp; ++i) {
      totals[i] = fma(all.x[row * all.inputs + input],
                      all.weight[min(first + i, all.outputs - 1) * all.inputs + input], totals[i]);
    }
  }
  Element own = 0;
#pragma unroll
  for (int i = 0; i < outputs_per_warp; ++i) {
    const Element total = across_lanes<Sum, 32>(totals[i]);
    own = i == lane ? total : own;
  }
  if (lane < outputs_per_warp && first + lane < all.outputs)
    all.y[row * all.outputs + first + lane] = own + (all.bias != nullptr ? all.bias[first + lane] : 0);
}

static void find_weights_gradient(const LinearArguments<Element>& all) {
  __shared__ Element shares[warps][32];
  const int output = blockIdx.x % all.outputs, input = blockIdx.x / all.outputs * 32 + threadIdx.x % 32;
  Element total = 0;
#pragma unroll 16
  for (int row = threadIdx.x / 32; row < all.rows; row += warps)
    total = fma(all.y[row * all.outputs + output], input < all.inputs ? all.x[row * all.inputs + input] : 1,
                total);
  shares[threadIdx.x / 32][threadIdx.x % 32] = total;
  __syncthreads();
  if (threadIdx.x >= 32 || input > all.inputs) return;
  for (int warp = 1; warp < warps; ++warp) total += shares[warp][threadIdx.x];
  (input < all.inputs ? all.of_weight[output * all.inputs + input] : all.of_bias[output]) = total;
}

extern "C" __global__ void __launch_bounds__(linear_threads) linear_backward(LinearArguments<Element> all) {
  wait_for_turn();
  if (blockIdx.x < all.weight_blocks()) return find_weights_gradient(all);
  const int place = (blockIdx.x - all.weight_blocks()) * linear_threads + threadIdx.x,
            row = place / all.inputs;
  if (row >= all.rows) return;
  Element total = 0;
#pragma unroll 8
  for (int output = 0; output < all.outputs; ++output)
    total =
        fma(all.y[row * all.outputs + output], all.weight[output * all.inputs + place % all.inputs], total);
  all.of_x[place] = total;
}
