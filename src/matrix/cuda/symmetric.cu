// What symmetric_simd.cpp does on the CPU.

#include "matrix/cuda/across.cuh"
#include "matrix/cuda/grid_barrier.cuh"
#include "matrix/cuda/launch_order.cuh"
#include "matrix/cuda/symmetric_shared.h"

using namespace anymat;

constexpr int warps = reduction_threads / 32, ahead = 16;

/// `room` has a number for each warp, and is in use until the block's next barrier.
double sum_over_block(double value, double* room) {
  value = across_lanes<Sum, 32>(value);
  if (threadIdx.x % 32 == 0) room[threadIdx.x / 32] = value;
  __syncthreads();
  value = 0;
#pragma unroll
  for (int warp = 0; warp < warps; ++warp) value += room[warp];
  return value;
}

/// By a warp, for the first `count` of a row: row -= u[r] w + w[r] u. Returns its product with v.
double update_and_multiply(double* row, int r, int count, const double* u, const double* w, const double* v) {
  const double u_r = u[r], w_r = w[r];
  double dot = 0;
  for (int first = threadIdx.x % 32; first < count; first += 32 * ahead) {
    double old[ahead];
#pragma unroll
    for (int k = 0; k < ahead; ++k) old[k] = first + 32 * k < count ? row[first + 32 * k] : 0;
#pragma unroll
    for (int k = 0; k < ahead; ++k) {
      if (const int j = first + 32 * k; j < count) {
        const double updated = old[k] - (u_r * w[j] + w_r * u[j]);
        row[j] = updated;
        dot = fma(updated, v[j], dot);
      }
    }
  }
  return across_lanes<Sum, 32>(dot);
}

/// The rows are dealt out to the warps of a cooperative launch. Every block works out each reflector for
/// itself, so that a step needs one barrier. Shared memory has three rows.
extern "C" __global__ void __launch_bounds__(reduction_threads) tridiagonalise(ReflectionArguments a) {
  extern __shared__ double rows[];
  __shared__ double alongs[warps], lengths[warps];
  const int size = a.size;
  double *last = rows, *v = rows + size, *const change = rows + 2 * size;
  for (int j = threadIdx.x; j < size; j += reduction_threads) last[j] = 0;
  GridBarrier barrier(a.arrivals);
  double strength = 0;
  for (int i = size - 1;; --i) {
    const double* const image = a.images + (i + 1) % 2 * size;
    const double own_image = __ldcg(image + i);
    double along = 0;
#pragma unroll 2
    for (int j = threadIdx.x; j <= i; j += reduction_threads) {
      v[j] = __ldcg(a.matrix + Int64{i} * size + j);
      along = fma(last[j], change[j] = __ldcg(image + j), along);
    }
    const double share = 0.5 * strength * sum_over_block(along, alongs);
    const double own_change = own_image - share * last[i];
    double squares = 0;
    for (int j = threadIdx.x; j <= i; j += reduction_threads) {
      change[j] -= share * last[j];
      v[j] -= last[i] * change[j] + own_change * last[j];
      if (j < i) squares = fma(v[j], v[j], squares);
    }
    squares = sum_over_block(squares, lengths);
    const bool writes = blockIdx.x == gridDim.x - 1;
    if (writes && threadIdx.x == 0) a.diagonal[i] = v[i];
    if (i == 0) return;
    const double pivot = v[i - 1], length = copysign(sqrt(squares), pivot);
    strength = squares > 1e-280 ? 1 / (squares + length * pivot) : 0;
    __syncthreads();
    if (threadIdx.x == 0) v[i - 1] = pivot + length;
    __syncthreads();
    for (int r = blockIdx.x + threadIdx.x / 32 * gridDim.x; r < i; r += gridDim.x * warps) {
      const double dot = update_and_multiply(a.matrix + Int64{r} * size, r, i, last, change, v);
      if (threadIdx.x % 32 == 0) a.images[i % 2 * size + r] = dot * strength;
    }
    barrier.arrive();
    if (writes) {
      if (threadIdx.x == 32) a.beside[i - 1] = -length, a.strengths[i] = strength;
      for (int j = threadIdx.x; j < i; j += reduction_threads) a.reflectors[Int64{i} * size + j] = v[j];
    }
    barrier.wait();
    double* const spare = last;
    last = v, v = spare;
  }
}

/// A block is a warp, which has its vector in shared memory.
extern "C" __global__ void __launch_bounds__(32) reflect(ReflectionArguments a) {
  wait_for_turn();
  extern __shared__ double z[];
  double* const vector = a.vectors + (a.first + blockIdx.x) * a.size;
  for (int j = threadIdx.x; j < a.size; j += 32) z[j] = vector[j];
  for (int i = 1; i < a.size; ++i) {
    const double* const v = a.reflectors + Int64{i} * a.size;
    const double strength = __ldg(a.strengths + i);
    double dot = 0;
    for (int first = threadIdx.x; first < i; first += 32 * ahead) {
      double held[ahead];
#pragma unroll
      for (int k = 0; k < ahead; ++k) held[k] = first + 32 * k < i ? __ldg(v + first + 32 * k) : 0;
#pragma unroll
      for (int k = 0; k < ahead; ++k) dot = fma(held[k], first + 32 * k < i ? z[first + 32 * k] : 0, dot);
    }
    dot = across_lanes<Sum, 32>(dot) * strength;
#pragma unroll 4
    for (int j = threadIdx.x; j < i; j += 32) z[j] = fma(-dot, __ldg(v + j), z[j]);
  }
  for (int j = threadIdx.x; j < a.size; j += 32) vector[j] = z[j];
}
