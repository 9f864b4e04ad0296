#pragma once

// Merges of the values of several threads, which all get the result. All threads of a block must call them.

namespace anymat {

struct Sum {
  template <class T>
  static T of(T a, T b) {
    return a + b;
  }
};

/// It passes a NaN over, which then spoils the sum of powers that follows.
struct Largest {
  template <class T>
  static T of(T a, T b) {
    return fmax(a, b);
  }
};

/// Of each `lanes` neighbours, which is a power of two up to 32.
template <class Merge, int lanes, class T>
T across_lanes(T value) {
#pragma unroll
  for (int distance = 1; distance < lanes; distance *= 2)
    value = Merge::of(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

/// Of a block of whole warps, in one dimension.
template <class Merge, class T>
T across_block(T value) {
  __shared__ T of_warps[32];
  value = across_lanes<Merge, 32>(value);
  if (blockDim.x == 32) return value;
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warps[0];
  for (int warp = 1; warp < blockDim.x / 32; ++warp) value = Merge::of(value, of_warps[warp]);
  __syncthreads();
  return value;
}

}  // namespace anymat
