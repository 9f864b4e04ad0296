#pragma once

#include "matrix/reducers_shared.h"

namespace anymat {

template <class R>
struct Partial {
  typename R::Value value = R::start;
  typename R::Extra extra = 0;

  void merge(const Partial& other) { R::merge(value, extra, other.value, other.extra); }
};

template <class T>
T from_lane_above(T value, int distance) {
  return static_cast<T>(__shfl_down_sync(~0U, +value, distance));
}

/// Merges the results of `lanes` threads that are `step` apart into the first of them. Both are powers of
/// two. Every thread of the block must call it; `room` has 16 bytes for each.
template <class R>
void merge_lanes(Partial<R>& own, int lanes, int step, void* room) {
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (int distance = lanes * step / 2; distance >= step; distance /= 2) {
    if (distance < 32) {
      own.merge(
          {from_lane_above(own.value, distance), R::has_extra ? from_lane_above(own.extra, distance) : 0});
      continue;
    }
    auto* shared = static_cast<Partial<R>*>(room);
    shared[thread] = own;
    __syncthreads();
    if ((thread & distance) == 0) own.merge(shared[thread + distance]);
    __syncthreads();
  }
}

}  // namespace anymat
