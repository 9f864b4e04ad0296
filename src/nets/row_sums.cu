// A warp for each short sum; the warps of a thread block then share each of its long ones. The prelude sets
// ELEMENT.

#include "matrix/cuda/launch_order.cuh"
#include "nets/row_sums_shared.h"

using namespace anymat;
using namespace anymat::nets;
using Element = ELEMENT;

constexpr int cols_each = cols_per_block / 32;

/// A warp's part of one sum.
struct Total {
  const RowSumArguments<Element>& all;
  Int64 first_col = Int64{blockIdx.y} * cols_per_block + threadIdx.x;
  Element parts[cols_each] = {};

  bool has(int part) const { return first_col + 32 * part < all.cols; }

  /// The first 32 of these terms, of which `together` are loaded at once.
  template <int together>
  void add(Int64 begin, Int64 end) {
    const int count = min(end - begin, Int64{32});
    const int own = threadIdx.x < count ? all.rows[begin + threadIdx.x] : 0;
    for (int first = 0; first < count; first += together) {
      Element terms[together][cols_each];
#pragma unroll
      for (int i = 0; i < together; ++i) {
        const Element* const row = all.values + __shfl_sync(~0U, own, first + i) * all.row_stride;
        // What lies past an end is loaded from elsewhere and left out: branches would keep loads apart.
#pragma unroll
        for (int part = 0; part < cols_each; ++part)
          terms[i][part] = __ldg(row + (has(part) ? first_col + 32 * part : 0));
      }
#pragma unroll
      for (int i = 0; i < together; ++i) {
#pragma unroll
        for (int part = 0; part < cols_each; ++part) parts[part] += first + i < count ? terms[i][part] : 0;
      }
    }
  }

  void store(Int64 sum) const {
#pragma unroll
    for (int part = 0; part < cols_each; ++part) {
      if (has(part)) all.sums[sum * all.cols + first_col + 32 * part] = parts[part];
    }
  }
};

/// Neighbours go to different blocks, as the commonest ids are often neighbours.
static Int64 sum_of(int warp) { return Int64{warp} * gridDim.x + blockIdx.x; }

extern "C" __global__ void __launch_bounds__(32 * sums_per_block) sum_rows(RowSumArguments<Element> all) {
  __shared__ int spans[sums_per_block][2];
  __shared__ Element shares[sums_per_block][cols_each][32];
  wait_for_turn();
  const Int64 sum = sum_of(threadIdx.y);
  int begin = 0, end = 0;
  if (sum < all.count) {
    begin = all.starts != nullptr ? all.starts[sum] : sum;
    end = all.starts != nullptr ? all.starts[sum + 1] : sum + 1;
    Total total{all};
    if (end - begin <= 2) {
      total.add<1>(begin, end);
    } else if (end - begin <= 32) {
      total.add<8>(begin, end);
    }
    if (end - begin <= 32) total.store(sum);
  }
  if (threadIdx.x == 0) spans[threadIdx.y][0] = begin, spans[threadIdx.y][1] = end;
  if (!__syncthreads_or(end - begin > 32)) return;

  for (int warp = 0; warp < sums_per_block; ++warp) {
    if (spans[warp][1] - spans[warp][0] <= 32) continue;
    Total total{all};
    for (Int64 first = spans[warp][0] + Int64{32} * threadIdx.y; first < spans[warp][1];
         first += 32 * sums_per_block)
      total.add<8>(first, spans[warp][1]);
#pragma unroll
    for (int part = 0; part < cols_each; ++part) shares[threadIdx.y][part][threadIdx.x] = total.parts[part];
    __syncthreads();
    if (threadIdx.y == 0) {
#pragma unroll
      for (int i = cols_each; i < sums_per_block * cols_each; ++i)
        total.parts[i % cols_each] += shares[i / cols_each][i % cols_each][threadIdx.x];
      total.store(sum_of(warp));
    }
    __syncthreads();
  }
}
