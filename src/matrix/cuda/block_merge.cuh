#pragma once

#include "matrix/reducers_shared.h"

namespace anymat {

template <class R>
struct Partial {
  typename R::Value value = R::start();
  typename R::Extra extra = 0;

  void merge(const Partial& other) { R::merge(value, extra, other.value, other.extra); }
};

template <class T>
T from_lane_above(T value, int distance) {
  return static_cast<T>(__shfl_down_sync(~0U, +value, distance));
}

/// Merges the results of `lanes` threads that are `step` apart into the first of them. Both are powers of
/// two. Every thread of the block must call it; `room` has 16 bytes for each of their results.
template <class R, int count>
void merge_lanes(Partial<R> (&own)[count], int lanes, int step, void* room) {
  const int thread = threadIdx.y * blockDim.x + threadIdx.x, span = lanes * step, stride = max(step, 32);
  for (int distance = min(span, 32) / 2; distance >= step; distance /= 2) {
#pragma unroll
    for (Partial<R>& partial : own) {
      partial.merge({from_lane_above(partial.value, distance),
                     R::has_extra ? from_lane_above(partial.extra, distance) : 0});
    }
  }
  if (span <= stride) return;
  auto* shared = static_cast<Partial<R>*>(room);
  const int threads = blockDim.x * blockDim.y;
#pragma unroll
  for (int i = 0; i < count; ++i) shared[i * threads + thread] = own[i];
  __syncthreads();
  for (int other = stride; other < span && (thread & (span - 1)) < step; other += stride) {
#pragma unroll
    for (int i = 0; i < count; ++i) own[i].merge(shared[i * threads + thread + other]);
  }
  __syncthreads();
}

}  // namespace anymat
