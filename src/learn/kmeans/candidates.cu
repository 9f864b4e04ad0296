// The steps of candidates.h. The prelude sets ELEMENT.

#include "learn/kmeans/arguments_shared.h"
#include "matrix/cuda/across.cuh"
#include "matrix/cuda/launch_order.cuh"

using namespace anymat;
using namespace anymat::learn;

/// One block. Each thread sums a run of the rows; a draw finds its run, and then its row.
extern "C" __global__ void __launch_bounds__(draw_threads) draw_candidates(DrawArguments a) {
  wait_for_turn();
  __shared__ double ends[draw_threads];
  const Int64 run = (a.rows + draw_threads - 1) / draw_threads;
  const auto* shares = static_cast<const ELEMENT*>(a.shares);
  const auto sum_runs = [&] {
    double sum = 0;
#pragma unroll 8
    for (Int64 row = threadIdx.x * run; row < min(a.rows, (threadIdx.x + 1) * run); ++row) sum += shares[row];
    for (int gap = 1; gap <= draw_threads; gap *= 2) {
      __syncthreads();
      ends[threadIdx.x] = sum;
      __syncthreads();
      if (threadIdx.x >= gap) sum += ends[threadIdx.x - gap];
    }
    return ends[draw_threads - 1];
  };
  double total = sum_runs();
  if (!(total > 0 && isfinite(total))) shares = static_cast<const ELEMENT*>(a.weights), total = sum_runs();
  for (Int64 i = threadIdx.x; i < a.count; i += draw_threads) {
    const double point = uniform_at(a.seed, a.stream, i) * total;
    int before = 0;
    for (int gap = draw_threads / 2; gap > 0; gap /= 2) before += ends[before + gap - 1] <= point ? gap : 0;
    double sum = before > 0 ? ends[before - 1] : 0;
    Int64 found = before * run;
#pragma unroll 8
    for (Int64 row = found; row < min(a.rows, (before + 1) * run); ++row)
      found += (sum += shares[row]) <= point ? 1 : 0;
    a.drawn[i] = min(found, a.rows - 1);
  }
}

/// Every block picks the seed before `step` for itself, and then adds its rows' part to the inertia that each
/// candidate of this step would leave.
extern "C" __global__ void __launch_bounds__(kmeans_threads) choose_candidate(ChoiceArguments a) {
  wait_for_turn();
  constexpr int warps = kmeans_threads / 32;
  __shared__ ELEMENT totals[most_candidates], parts[most_candidates][warps];
  const int block = static_cast<int>(a.first) + blockIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const auto* const distances = static_cast<const ELEMENT*>(a.distances);
  auto *const inertias = static_cast<ELEMENT*>(a.inertias), *const closest = static_cast<ELEMENT*>(a.closest);
  const Int64 first = Int64{a.step} * a.each;
  int best = 0;
  if (a.step > 0) {
    for (int c = warp; c < a.each; c += warps) {
      ELEMENT total = 0;
#pragma unroll 4
      for (int b = lane; b < a.blocks; b += 32) total += inertias[(first - a.each + c) * a.blocks + b];
      total = across_lanes<Sum, 32>(total);
      if (lane == 0) totals[c] = total;
    }
    __syncthreads();
    for (int c = 1; c < a.each; ++c) best = totals[c] < totals[best] ? c : best;
    if (block == 0 && threadIdx.x == 0) a.seeds[a.step - 1] = a.candidates[first - a.each + best];
  }
  const int each = a.step < a.count ? a.each : 0;
  ELEMENT sums[most_candidates]{};
  for (Int64 row = block * kmeans_threads + threadIdx.x; row < a.rows; row += a.blocks * kmeans_threads) {
    const ELEMENT weight = static_cast<const ELEMENT*>(a.weights)[row];
    const ELEMENT least =
        a.step > 0 ? min(closest[row], distances[(first - a.each + best) * a.rows + row]) : closest[row];
    ELEMENT others[most_candidates];
#pragma unroll
    for (int c = 0; c < most_candidates; ++c)
      others[c] = c < each ? distances[(first + c) * a.rows + row] : 0;
#pragma unroll
    for (int c = 0; c < most_candidates; ++c) sums[c] += weight * min(least, others[c]);
    closest[row] = least;
  }
#pragma unroll
  for (int c = 0; c < most_candidates; ++c) {
    const ELEMENT sum = across_lanes<Sum, 32>(sums[c]);
    if (lane == 0) parts[c][warp] = sum;
  }
  __syncthreads();
  if (threadIdx.x >= each) return;
  ELEMENT sum = 0;
  for (const ELEMENT part : parts[threadIdx.x]) sum += part;
  inertias[(first + threadIdx.x) * a.blocks + block] = sum;
}
